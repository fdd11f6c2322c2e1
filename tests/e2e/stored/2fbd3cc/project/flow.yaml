version: 1
state:
  topics: list
  notes: {reducer: append}
nodes:
  research: {agent: {instructions: Be exact.}, input: "Find out about {topic}", output: notes}
  review: {ask: "Save {notes}?", output: verdict}
  save: {tool: write, input: {path: found.txt, content: "Notes: {notes}"}}
edges:
  - {from: START, each: topics, as: topic, to: research}
  - [research, review]
  - {from: review, by: verdict, routes: {yes: save}, otherwise: END}
