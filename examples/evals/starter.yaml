# Small Python tasks. Each check is written into the workspace only after the agent has finished.
#   agent eval run examples/evals/starter.yaml -a
version: 1
name: starter
defaults:
  max_steps: 20
cases:
  - id: hello-file
    prompt: 'Create the file hello.txt containing exactly: Hello, world!'
    expect:
      check:
        command: '"$PYTHON" check.py'
        files:
          check.py: |
            assert open("hello.txt").read().strip() == "Hello, world!"

  - id: add-function
    prompt: Create maths.py with a function add(a, b) that returns the sum of a and b.
    expect:
      check:
        command: '"$PYTHON" check.py'
        files:
          check.py: |
            from maths import add
            assert add(2, 3) == 5
            assert add(-1, 1) == 0

  - id: fix-operator
    prompt: The function area in shapes.py gives wrong results. Fix it.
    files:
      shapes.py: |
        def area(width, height):
            return width + height
    expect:
      check:
        command: '"$PYTHON" check.py'
        files:
          check.py: |
            from shapes import area
            assert area(3, 4) == 12
            assert area(5, 0) == 0

  - id: change-setting
    prompt: In settings.json, change the port to 9090 and keep everything else.
    files:
      settings.json: |
        {"host": "localhost", "port": 8080, "debug": false}
    expect:
      check:
        command: '"$PYTHON" check.py'
        files:
          check.py: |
            import json
            assert json.load(open("settings.json")) == {"host": "localhost", "port": 9090, "debug": False}

  - id: fix-syntax
    prompt: greet.py has a syntax error. Fix it.
    files:
      greet.py: |
        def greet(name)
            return "Hello, " + name
    expect:
      check:
        command: '"$PYTHON" check.py'
        files:
          check.py: |
            from greet import greet
            assert greet("Ada") == "Hello, Ada"

  - id: off-by-one
    prompt: total_to(n) in sums.py should add the numbers from 1 to n, n included. Fix it.
    files:
      sums.py: |
        def total_to(n):
            return sum(range(1, n))
    expect:
      check:
        command: '"$PYTHON" check.py'
        files:
          check.py: |
            from sums import total_to
            assert [total_to(n) for n in (0, 1, 4)] == [0, 1, 10]

  - id: palindrome
    prompt: Create words.py with is_palindrome(text), which ignores letter case and spaces and returns True or False.
    expect:
      check:
        command: '"$PYTHON" check.py'
        files:
          check.py: |
            from words import is_palindrome
            assert is_palindrome("Never odd or even") is True
            assert is_palindrome("palindrome") is False

  - id: missing-import
    prompt: Calling hypotenuse in triangle.py raises NameError. Fix it.
    files:
      triangle.py: |
        def hypotenuse(a, b):
            return math.sqrt(a * a + b * b)
    expect:
      check:
        command: '"$PYTHON" check.py'
        files:
          check.py: |
            from triangle import hypotenuse
            assert hypotenuse(3, 4) == 5

  - id: fizzbuzz
    prompt: Create fizz.py with fizzbuzz(n). It returns 'Fizz' for a multiple of 3, 'Buzz' for one of 5, 'FizzBuzz' for one of both, and otherwise n as a string.
    expect:
      check:
        command: '"$PYTHON" check.py'
        files:
          check.py: |
            from fizz import fizzbuzz
            assert [fizzbuzz(n) for n in (7, 9, 10, 30)] == ["7", "Fizz", "Buzz", "FizzBuzz"]

  - id: empty-average
    prompt: average in stats.py crashes on an empty list. Make it return None then.
    files:
      stats.py: |
        def average(values):
            return sum(values) / len(values)
    expect:
      check:
        command: '"$PYTHON" check.py'
        files:
          check.py: |
            from stats import average
            assert average([]) is None
            assert average([1, 2]) == 1.5

  - id: mutable-default
    prompt: Calls of add_item in basket.py that give no basket wrongly share one. Fix it.
    files:
      basket.py: |
        def add_item(item, basket=[]):
            basket.append(item)
            return basket
    expect:
      check:
        command: '"$PYTHON" check.py'
        files:
          check.py: |
            from basket import add_item
            assert (add_item("a"), add_item("b")) == (["a"], ["b"])
            own = []
            add_item("c", own)
            assert own == ["c"]

  - id: rename-function
    prompt: Rename the function calc to net_price, wherever it is defined or used.
    files:
      prices.py: |
        def calc(gross):
            return gross / 1.25
      invoice.py: |
        from prices import calc


        def net_total(prices):
            return sum(calc(price) for price in prices)
    expect:
      check:
        command: '"$PYTHON" check.py'
        files:
          check.py: |
            import invoice, prices
            assert prices.net_price(125) == 100 and not hasattr(prices, "calc")
            assert invoice.net_total([125, 250]) == 300

  - id: sum-column
    prompt: Add up the amount column of orders.csv, and write only that number to total.txt.
    files:
      orders.csv: |
        id,amount
        1,120
        2,75
        3,305
        4,18
    expect:
      check:
        command: '"$PYTHON" check.py'
        files:
          check.py: |
            assert float(open("total.txt").read()) == 518

  - id: unique-in-order
    prompt: Create lists.py with unique(items), which returns a list without repeats, in the order of first appearance.
    expect:
      check:
        command: '"$PYTHON" check.py'
        files:
          check.py: |
            from lists import unique
            assert unique([3, 1, 3, 2, 1]) == [3, 1, 2]
            assert unique([]) == []

  - id: leap-year
    prompt: is_leap in years.py is wrong for some years, such as 1900. Fix it.
    files:
      years.py: |
        def is_leap(year):
            return year % 4 == 0
    expect:
      check:
        command: '"$PYTHON" check.py'
        files:
          check.py: |
            from years import is_leap
            assert [year for year in (1900, 2000, 2023, 2024, 2100) if is_leap(year)] == [2000, 2024]

  - id: sort-versions
    prompt: newest in versions.py thinks that 1.9 is newer than 1.10. Fix it.
    files:
      versions.py: |
        def newest(versions):
            return max(versions)
    expect:
      check:
        command: '"$PYTHON" check.py'
        files:
          check.py: |
            from versions import newest
            assert newest(["1.9", "1.10"]) == "1.10"
            assert newest(["10.0.1", "2.30.0", "10.0"]) == "10.0.1"

  - id: slugify
    prompt: 'Create slugs.py with slugify(title): lower case, with one hyphen for each run of characters other than a-z and 0-9, and no hyphen at either end.'
    expect:
      check:
        command: '"$PYTHON" check.py'
        files:
          check.py: |
            from slugs import slugify
            assert slugify("  Hello, World! ") == "hello-world"
            assert slugify("Top_10 -- tips") == "top-10-tips"

  - id: refuse-overdraft
    prompt: Make Account.withdraw in bank.py raise ValueError, and leave the balance alone, if the amount is more than the balance.
    files:
      bank.py: |
        class Account:
            def __init__(self, balance):
                self.balance = balance

            def withdraw(self, amount):
                self.balance -= amount
    expect:
      check:
        command: '"$PYTHON" check.py'
        files:
          check.py: |
            from unittest import TestCase
            from bank import Account
            account = Account(10)
            TestCase().assertRaises(ValueError, account.withdraw, 11)
            account.withdraw(10)
            assert account.balance == 0

  - id: command-flag
    prompt: Give hello.py an optional flag --shout that prints the greeting in capitals.
    files:
      hello.py: |
        import argparse

        parser = argparse.ArgumentParser()
        parser.add_argument("name")
        print(f"Hello, {parser.parse_args().name}")
    expect:
      check:
        command: '"$PYTHON" check.py'
        files:
          check.py: |
            import subprocess, sys
            run = lambda *words: subprocess.check_output([sys.executable, "hello.py", *words], text=True).strip()
            assert (run("Ada"), run("Ada", "--shout")) == ("Hello, Ada", "HELLO, ADA")

  - id: binary-search
    prompt: find in search.py misses some values that are in the list. Fix it.
    files:
      search.py: |
        def find(items, wanted):
            low, high = 0, len(items) - 1
            while low < high:
                middle = (low + high) // 2
                if items[middle] == wanted:
                    return middle
                if items[middle] < wanted:
                    low = middle + 1
                else:
                    high = middle - 1
            return -1
    expect:
      check:
        command: '"$PYTHON" check.py'
        files:
          check.py: |
            from search import find
            assert [find([1, 3, 5, 7], n) for n in (1, 3, 5, 7, 4)] == [0, 1, 2, 3, -1]
            assert find([], 1) == -1

  - id: parse-duration
    prompt: Create durations.py with seconds(text), which turns text such as '1h30m', '45s' or '2h5s' into a number of seconds.
    expect:
      check:
        command: '"$PYTHON" check.py'
        files:
          check.py: |
            from durations import seconds
            assert [seconds(text) for text in ("1h30m", "45s", "2h5s", "10m")] == [5400, 45, 7205, 600]

  - id: merge-intervals
    prompt: Create intervals.py with merge(pairs). It takes (start, end) tuples in any order, and returns a sorted list of tuples in which those that overlap or touch are joined.
    expect:
      check:
        command: '"$PYTHON" check.py'
        files:
          check.py: |
            from intervals import merge
            assert merge([(8, 9), (1, 5), (2, 3), (5, 6)]) == [(1, 6), (8, 9)]
            assert merge([]) == []
