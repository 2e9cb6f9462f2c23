"""outline [twice]: parses some of Python's own modules and prints them again. `twice` also dumps each tree."""

import ast
import sys
from pathlib import Path

for path in sorted(Path(ast.__file__).parent.glob("[a-p]*.py")):
    tree = ast.parse(path.read_text(encoding="utf-8"))
    print(ast.unparse(tree))
    if sys.argv[1:]:
        print(ast.dump(tree))
