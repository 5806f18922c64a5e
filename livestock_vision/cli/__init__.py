"""The command line: parse arguments, call one public function, show the result."""
