// Usage: node a2a.mjs URL TOKEN. Streams a task until it needs input, approves, and gets the task.
import { Role, TaskState } from "@a2a-js/sdk";
import { ClientFactory } from "@a2a-js/sdk/client";

const [url, token] = process.argv.slice(2);
const client = await new ClientFactory().createFromUrl(url);
const options = { serviceParameters: { Authorization: `Bearer ${token}` } };
const states = [];
let taskId = "";
let streamed = "";

for (const value of ["Order tea.", "yes"]) {
  const parts = [{ content: { $case: "text", value } }];
  const message = { messageId: crypto.randomUUID(), role: Role.ROLE_USER, taskId, parts };
  for await (const { payload } of client.sendMessageStream({ message }, options)) {
    if (payload.$case === "task") taskId = payload.value.id;
    if (payload.$case === "artifactUpdate") streamed += payload.value.artifact.parts[0].content.value;
    else if (states.at(-1) !== TaskState[payload.value.status.state]) states.push(TaskState[payload.value.status.state]);
  }
}
const task = await client.getTask({ id: taskId }, options);
console.log(JSON.stringify({ states, streamed, answer: task.artifacts[0].parts[0].content.value }));
