// Usage: node agui.mjs URL TOKEN. Three runs: a server tool and an approval, its answer, a front-end tool's result.
import { HttpAgent } from "@ag-ui/client";

const [url, token] = process.argv.slice(2);
const headers = { Authorization: `Bearer ${token}` };
const agent = new HttpAgent({ url: `${url}/ag-ui`, headers, initialState: { cart: ["bread"] } });
const tools = [{ name: "show_toast", description: "Show a message.", parameters: { type: "object" } }];
const errors = [];
const subscriber = { onRunErrorEvent: ({ event }) => void errors.push(event.message) };

agent.addMessage({ id: "m1", role: "user", content: "Order tea too." });
await agent.runAgent({ tools }, subscriber);
const paused = { state: agent.state, interrupts: agent.pendingInterrupts };

const resume = paused.interrupts.map(({ id }) => ({ interruptId: id, status: "resolved", payload: { approved: true } }));
await agent.runAgent({ tools, resume }, subscriber);

const call = agent.messages.flatMap((message) => message.toolCalls ?? []).at(-1);
agent.addMessage({ id: "m2", role: "tool", toolCallId: call.id, content: "Toast shown." });
await agent.runAgent({ tools }, subscriber);

const reloaded = new HttpAgent({ url: `${url}/ag-ui/history`, headers, threadId: agent.threadId });
await reloaded.runAgent();
console.log(JSON.stringify({ errors, paused, state: agent.state, messages: agent.messages, history: reloaded.messages }));
