import os
import re
import sys
from collections import Counter
from pathlib import Path

counts = Counter(re.findall(r"\w+", sys.stdin.read().lower()))
lines = (f"{word} {count}\n" for word, count in counts.most_common())
Path(os.environ["OUTPUT_DIR"], "counts.txt").write_text("".join(lines), encoding="utf-8")
