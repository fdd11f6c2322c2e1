# A right answer to each starter task, which its check must accept.
hello-file:
  hello.txt: |
    Hello, world!
add-function:
  maths.py: |
    def add(a, b):
        return a + b
fix-operator:
  shapes.py: |
    def area(width, height):
        return width * height
change-setting:
  settings.json: |
    {"host": "localhost", "port": 9090, "debug": false}
fix-syntax:
  greet.py: |
    def greet(name):
        return "Hello, " + name
off-by-one:
  sums.py: |
    def total_to(n):
        return sum(range(1, n + 1))
palindrome:
  words.py: |
    def is_palindrome(text):
        text = text.lower().replace(" ", "")
        return text == text[::-1]
missing-import:
  triangle.py: |
    import math


    def hypotenuse(a, b):
        return math.sqrt(a * a + b * b)
fizzbuzz:
  fizz.py: |
    def fizzbuzz(n):
        return "Fizz" * (n % 3 == 0) + "Buzz" * (n % 5 == 0) or str(n)
empty-average:
  stats.py: |
    def average(values):
        return sum(values) / len(values) if values else None
mutable-default:
  basket.py: |
    def add_item(item, basket=None):
        basket = [] if basket is None else basket
        basket.append(item)
        return basket
rename-function:
  prices.py: |
    def net_price(gross):
        return gross / 1.25
  invoice.py: |
    from prices import net_price


    def net_total(prices):
        return sum(map(net_price, prices))
sum-column:
  total.txt: |
    518
unique-in-order:
  lists.py: |
    def unique(items):
        return list(dict.fromkeys(items))
leap-year:
  years.py: |
    from calendar import isleap as is_leap
sort-versions:
  versions.py: |
    def newest(versions):
        return max(versions, key=lambda text: [int(part) for part in text.split(".")])
slugify:
  slugs.py: |
    import re


    def slugify(title):
        return re.sub("[^a-z0-9]+", "-", title.lower()).strip("-")
refuse-overdraft:
  bank.py: |
    class Account:
        def __init__(self, balance):
            self.balance = balance

        def withdraw(self, amount):
            if amount > self.balance:
                raise ValueError(amount)
            self.balance -= amount
command-flag:
  hello.py: |
    import sys

    text = f"Hello, {sys.argv[1]}"
    print(text.upper() if "--shout" in sys.argv else text)
binary-search:
  search.py: |
    def find(items, wanted):
        return items.index(wanted) if wanted in items else -1
parse-duration:
  durations.py: |
    import re


    def seconds(text):
        return sum(int(n) * {"h": 3600, "m": 60, "s": 1}[unit] for n, unit in re.findall(r"(\d+)([hms])", text))
merge-intervals:
  intervals.py: |
    def merge(pairs):
        out = []
        for start, end in sorted(pairs):
            if out and start <= out[-1][1]:
                out[-1] = (out[-1][0], max(end, out[-1][1]))
            else:
                out.append((start, end))
        return out
