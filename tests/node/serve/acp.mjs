// Usage: node acp.mjs FOLDER COMMAND... Prompts the command as an editor would, and allows what it asks.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { Readable, Writable } from "node:stream";
import { PROTOCOL_VERSION, client, methods, ndJsonStream } from "@agentclientprotocol/sdk";

const [cwd, program, ...args] = process.argv.slice(2);
const child = spawn(program, args, { stdio: ["pipe", "pipe", "inherit"] });
const seen = { updates: [], asked: [] };

await client({ name: "test-editor" })
  .onNotification(methods.client.session.update, ({ params }) => void seen.updates.push(params.update))
  .onRequest(methods.client.session.requestPermission, ({ params }) => {
    seen.asked.push(params.toolCall);
    const { optionId } = params.options.find(({ kind }) => kind === "allow_once");
    return { outcome: { outcome: "selected", optionId } };
  })
  .connectWith(ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout)), async (agent) => {
    await agent.request(methods.agent.initialize, { protocolVersion: PROTOCOL_VERSION, clientCapabilities: {} });
    const { sessionId } = await agent.request(methods.agent.session.new, { cwd, mcpServers: [] });
    const prompt = [{ type: "text", text: "Mend the greeting." }];
    seen.stopReason = (await agent.request(methods.agent.session.prompt, { sessionId, prompt })).stopReason;
  });
child.stdin.end();
[seen.exitCode] = await once(child, "exit");
console.log(JSON.stringify(seen));
