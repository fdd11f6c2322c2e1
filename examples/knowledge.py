"""Answers from a folder of documents. The best passages go with the question, and the model can search for more.

python knowledge.py ../docs "How do I undo a change?"
"""

import sys

from agent_core import Agent, printable

if len(sys.argv) != 3:
    sys.exit(__doc__)
folder, question = sys.argv[1:]

agent = Agent(
    system_prompt="Answer from the documents alone, and cite the file and lines of each fact.",
    plugins=["rag"],
    rag_enabled=True,
    rag_path=folder,
    rag_snippets=3,
)
print(printable(agent.run_sync(question).text))
