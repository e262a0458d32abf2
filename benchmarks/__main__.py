"""`make bench`: runs the named benchmarks, or all of them, one after the other."""

import subprocess
import sys
from pathlib import Path

known = sorted(path.stem for path in Path(__file__).parent.glob("[a-z]*.py") if '== "__main__"' in path.read_text())
if unknown := set(sys.argv[1:]) - set(known):
    sys.exit(f"There is no benchmark {', '.join(sorted(unknown))}. Choose from: {', '.join(known)}.")
failed = []
for name in sys.argv[1:] or known:
    print(f"\n== {name} ==", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=False).returncode:
        failed.append(name)
sys.exit(f"These did not finish: {', '.join(failed)}" if failed else 0)
