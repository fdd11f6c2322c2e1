// Requests to the server.
export const newId = () => Array.from(crypto.getRandomValues(new Uint32Array(3)), (n) => n.toString(36)).join("");

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export async function post(path, body, signal) {
  const headers = { "Content-Type": "application/json" };
  const token = localStorage.agentToken;
  if (/[^ -~]/.test(token ?? "")) throw new Refusal(401, "No header can carry this token.");
  if (token) headers.Authorization = `Bearer ${token}`;
  const response = await fetch(path, { method: "POST", headers, signal, body: JSON.stringify(body) });
  if (response.ok) return response;
  const reply = await response.json().catch(() => ({}));
  throw new Refusal(response.status, reply.error ?? `The server answered with the status ${response.status}.`);
}

// The server says something every 15 seconds, so a longer silence means that the connection is dead.
const LONGEST_SILENCE = 40_000;

export async function* frames(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let line = "";
  for (;;) {
    const alarm = setTimeout(() => reader.cancel(), LONGEST_SILENCE);
    const { done, value } = await reader.read().finally(() => clearTimeout(alarm));
    if (done) return;
    const [first, ...others] = value.split("\n");
    line += first;
    for (const next of others) {
      if (line) yield JSON.parse(line.slice("data: ".length));
      line = next;
    }
  }
}
