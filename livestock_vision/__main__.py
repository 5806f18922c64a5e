"""`python -m livestock_vision VERB ...`"""

from livestock_vision.cli.app import app

if __name__ == "__main__":
    app(prog_name="livestock-vision")
