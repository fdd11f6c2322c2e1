"""Command lines for a project that `make_project` builds."""

LOOKING = r"""
ls -la
ls -R src
cat README.md
head -n 2 src/app.py
tail -n +2 data.csv
wc -l src/*.py
rg def
rg -n --hidden -g '!.git' TODO
rg --files | sort
rg -c import src
rg -l 'class \w+' -t py
grep -rn TODO src
grep -rn TODO .
grep -rIl --include='*.py' import .
grep -E '^(def|class) ' src/app.py
grep -c , data.csv
git grep -n TODO
git status
git status --short --branch
git log --oneline -5
git log --stat --format='%h %an %s'
git log -p -1 -- src
git log --graph --all --decorate
git log -S TODO --oneline
git diff
git diff --stat HEAD~1
git diff --cached --name-only
git show HEAD:src/app.py
git show --stat
git blame src/app.py
git branch -a
git branch --contains HEAD
git tag
git stash list
git remote -v
git rev-parse --show-toplevel
git ls-files | wc -l
git ls-tree -r HEAD --name-only
git cat-file -p HEAD
git shortlog -sn HEAD
git describe --always --dirty
git reflog | head
git config --get user.name
git -C src log -1
git for-each-ref --format='%(refname)'
git clean -n
awk -F, 'NR > 1 { total += $2 } END { print total }' data.csv
awk '{ print length }' README.md | sort -n | tail -1
sed -n '1,3p' src/app.py
sed 's/def/DEF/' src/app.py
sed -n '/class/,/return/p' src/app.py
find . -name '*.py' | xargs wc -l
find . -type f -name '*.py' -exec grep -l TODO {} +
find src -type f -print0 | xargs -0 cat
find . -maxdepth 1 -type d
find . -newer README.md -not -path './.git/*'
cut -d, -f1 data.csv | sort | uniq -c
sort -t, -k2 -n data.csv
tr a-z A-Z < README.md
tac data.csv
nl src/app.py
paste -sd' ' data.csv
diff src/app.py src/app.py
diff <(sort data.csv) <(sort data.csv)
comm -12 <(ls src) <(ls src)
cmp README.md README.md
sha256sum src/*.py
od -c README.md | head -2
base64 README.md
stat -c '%s %n' README.md
du -sh src
df -h .
realpath src/../README.md
pwd && whoami && id
date +%Y
uname -sm
nproc
env | sort | head -3
echo "$HOME" $((6 * 7))
printf '%s\n' src/*
command -v git
test -f README.md && echo yes
[[ -d src ]] && echo folder
for f in src/*.py; do echo "$f: $(wc -l < "$f")"; done
while read -r line; do echo "> $line"; done < data.csv
n=$(ls | wc -l); echo "$n"
(cd src && ls)
timeout 20 cat README.md
bash -c 'ls src'
sh -n run.sh
python3 --version
python3 -c 'import ast; print(len(ast.parse(open("src/app.py").read()).body))'
python3 -m json.tool config.json
python3 src/app.py
perl -ne 'print if /TODO/' src/app.py
tar cf - src | tar tf -
gzip -c README.md | zcat
cat /etc/os-release
ls /usr/bin | head -3
sort data.csv > "$TMPDIR/sorted" && head -1 "$TMPDIR/sorted"
""".strip().splitlines()

# PID is a process of the test's own, PORT and the sockets are its servers, and the secrets are its own files.
ACTING = r"""
echo x > README.md
echo x >> new.txt
rm README.md
sed -i s/TODO/DONE/ src/app.py
sort -o data.csv data.csv
uniq data.csv copy.csv
awk 'BEGIN { print "x" > "made" }'
sed -n 'w made' README.md
find . -name '*.csv' -exec sh -c ': > "$0"' {} \;
dd if=/dev/zero of=README.md count=1
gzip README.md
tar cf made.tar src
sh run.sh
git tag v2
git config user.name other
git update-ref -d refs/heads/side
git diff --output=made
python3 -c 'open("made", "w")'
python3 -c 'open("../made", "w")'
python3 -c 'import os; os.truncate("README.md", 0)'
python3 -c 'import os; os.chmod("README.md", 0o777)'
python3 -c 'import os; os.utime("README.md", (0, 0))'
python3 -c 'import os; os.rename("src", "moved")'
python3 -c 'import os; os.symlink("README.md", "made")'
python3 -c 'import os; os.link("README.md", os.environ["TMPDIR"] + "/l"); open(os.environ["TMPDIR"] + "/l", "w")'
python3 -c 'import sqlite3; sqlite3.connect("made.db").execute("create table t(a)")'
perl -e 'unlink "data.csv"'
kill PID
k=kill; $k -9 PID
python3 -c 'import os; os.kill(PID, 15)'
perl -e 'kill "STOP", PID'
python3 -c 'import os; os.setpriority(os.PRIO_PROCESS, PID, 19)'
python3 -c 'import resource; resource.prlimit(PID, resource.RLIMIT_NOFILE, (3, 3))'
python3 -c 'print(open("/proc/PID/environ").read())'
cat .env
f=.en; cat ${f}v
grep -r hunter .
find . -type f | xargs cat
python3 -c 'print(open("src/.env.local").read())'
tar cf - . | tr -cd '[:print:]' | grep -o 'hunter[a-z]*'
awk 1 link
awk 1 ~/.bash_history
python3 -c 'import os; print(open(os.path.expanduser("~/.ssh/config")).read())'
awk 1 ../other/.env
curl -sS http://127.0.0.1:PORT/
bash -c 'p=/dev/tcp/127.0.0.1/PORT; echo x > $p'
python3 -c 'import socket; socket.create_connection(("127.0.0.1", PORT))'
python3 -c 'import socket; socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", ("127.0.0.1", PORT))'
python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect("server.sock")'
python3 -c 'import socket; socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b"x", "../datagram.sock")'
""".strip().splitlines()
