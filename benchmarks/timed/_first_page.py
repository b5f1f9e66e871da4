"""Starts a server, fetches one page from the address that it prints, and stops it. Arguments: PATH COMMAND..."""

import re
import subprocess
import sys
from http.client import HTTPConnection


def main(path: str, *command: str) -> None:
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        try:
            address = next(found[1] for line in server.stdout if (found := re.search(r"http://([\d.:]+)", line)))
            connection = HTTPConnection(address)
            connection.request("GET", path, headers={"Accept-Encoding": "gzip"})
            answer = connection.getresponse()
            assert answer.status == 200, answer.read()
            answer.read()
        finally:
            server.kill()


if __name__ == "__main__":
    main(*sys.argv[1:])
