"""`python -m livestock_vision.fit RECIPE [key=value ...]`"""

import sys

from livestock_vision.cli.app import app

if __name__ == "__main__":
    app(["fit", *sys.argv[1:]], prog_name="livestock-vision")
