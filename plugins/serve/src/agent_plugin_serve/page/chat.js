// An AG-UI client. All that comes from the server enters the page as text nodes, never as markup.
const $ = (id) => document.getElementById(id);
const log = $("log");
const newId = () => Array.from(crypto.getRandomValues(new Uint32Array(4)), (n) => n.toString(16)).join("");
const shown = new Map(); // message or call id -> its element
let thread = sessionStorage.thread ??= newId();
let running = null;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

// A person approves what they read, so characters that hide or reorder text are spelt out.
const HIDING = /[^\P{Cc}\n\t]|[\u200b\u200e\u200f\u061c\u202a-\u202e\u2060-\u2069\ufeff]/gu;
const spelt = (text) => text.replace(HIDING, (each) => `\\u${each.charCodeAt(0).toString(16).padStart(4, "0")}`);

const add = (tag, className, ...children) => log.appendChild(element(tag, className, ...children));

// Fenced code, inline code and bold text; the rest of Markdown reads well enough as it is.
function format(target) {
  const pieces = target.textContent.split(/^```.*\n([^]*?)^``` *$\n?|`([^`\n]+)`|\*\*([^*\n]+)\*\*/m);
  const tags = [null, "pre", "code", "b"];
  target.replaceChildren(...pieces.flatMap((text, n) => (text ? [n % 4 ? element(tags[n % 4], "", text) : text] : [])));
}

function addCall(id, name, args = "") {
  shown.set(id, add("details", "tool", element("summary", "", element("b", "", name), " ", args)));
}

function addResult(id, text, failed) {
  shown.get(id)?.classList.add(failed ? "failed" : "done");
  shown.get(id)?.append(element("pre", "", text));
}

function showMessages(messages) {
  log.replaceChildren();
  shown.clear();
  for (const { role, content, toolCalls, toolCallId, error } of messages) {
    if (role === "tool") addResult(toolCallId, content, error);
    else if (role === "user") add("div", "user", content.map?.((part) => part.text ?? "[file]").join(" ") ?? content);
    else if (content) format(add("div", "assistant", content));
    for (const call of toolCalls ?? []) addCall(call.id, call.function.name, call.function.arguments);
  }
}

// The run resumes once every interrupt has its answer.
function showInterrupts(interrupts) {
  const resume = [];
  for (const { id, reason, message, metadata, toolCallId } of interrupts) {
    const actions = element("div", "actions");
    const detail = reason === "tool_call" && (metadata?.preview ?? shown.get(toolCallId)?.firstChild.textContent);
    const shownDetail = detail ? element("pre", "", spelt(detail.replaceAll("\r\n", "\n"))) : "";
    const card = add("form", "interrupt", element("p", "", spelt(message ?? "")), shownDetail, actions);
    const input = Object.assign(element("input", ""), { ariaLabel: "Answer" });
    if (reason !== "tool_call") actions.append(input, element("button", "primary", "Answer"));
    else actions.append(element("button", "primary", "Approve"), element("button", "", "Refuse"));
    for (const option of metadata?.options ?? []) {
      const choose = () => (input.value = option);
      actions.append(Object.assign(element("button", "", spelt(option)), { onclick: choose }));
    }
    card.onsubmit = (event) => {
      event.preventDefault();
      const payload = reason === "tool_call" ? { approved: event.submitter === actions.firstChild } : input.value;
      resume.push({ interruptId: id, status: "resolved", payload });
      card.remove();
      if (resume.length === interrupts.length) run("ag-ui", { resume });
    };
  }
}

const handlers = {
  MESSAGES_SNAPSHOT: (e) => showMessages(e.messages),
  TEXT_MESSAGE_START: (e) => shown.set(e.messageId, add("div", "assistant")),
  TEXT_MESSAGE_CONTENT: (e) => shown.get(e.messageId).append(e.delta),
  TEXT_MESSAGE_END: (e) => format(shown.get(e.messageId)),
  TOOL_CALL_START: (e) => addCall(e.toolCallId, e.toolCallName),
  TOOL_CALL_ARGS: (e) => shown.get(e.toolCallId).firstChild.append(e.delta),
  TOOL_CALL_RESULT: (e) => addResult(e.toolCallId, e.content, e.metadata?.isError),
  STEP_STARTED: (e) => add("div", "note", e.stepName),
  RUN_ERROR: (e) => add("div", "error", e.message),
  RUN_FINISHED: ({ outcome }) => {
    if (outcome.type === "cancelled") add("div", "note", "Stopped.");
    showInterrupts(outcome.interrupts ?? []);
  },
};

function post(path, body, signal) {
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${sessionStorage.token ?? ""}` };
  return fetch(path, { method: "POST", headers, signal, body: JSON.stringify({ threadId: thread, ...body }) });
}

async function follow(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", chunk; !(chunk = await reader.read()).done; ) {
    const frames = (rest + chunk.value).split("\n\n");
    const atEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 80;
    rest = frames.pop();
    for (const frame of frames.filter((each) => each.startsWith("data: "))) {
      const event = JSON.parse(frame.slice(6));
      handlers[event.type]?.(event);
    }
    if (atEnd) log.scrollTop = log.scrollHeight;
  }
}

function setRunning(controller) {
  running = controller;
  $("send").hidden = !!running;
  $("stop").hidden = !running;
}

async function run(path, body = {}) {
  const controller = new AbortController();
  setRunning(controller);
  try {
    const response = await post(path, { runId: newId(), messages: [], ...body }, controller.signal);
    $("compose").hidden = response.status === 401;
    $("login").hidden = response.status !== 401;
    if (response.ok) await follow(response);
    else if (response.status !== 401) add("div", "error", (await response.json()).error);
    else if (sessionStorage.token) add("div", "error", "That token was not accepted.");
  } catch (error) {
    if (!controller.signal.aborted) add("div", "error", `The connection failed: ${error.message}`);
  } finally {
    if (running === controller) setRunning(null);
  }
}

$("compose").onsubmit = (event) => {
  event.preventDefault();
  const content = $("prompt").value.trim();
  if (!content || running) return;
  $("prompt").value = "";
  log.querySelectorAll(".interrupt").forEach((card) => card.remove());
  add("div", "user", content).scrollIntoView();
  run("ag-ui", { messages: [{ id: newId(), role: "user", content }] });
};
$("prompt").onkeydown = (event) => {
  if (event.key === "Enter" && !event.shiftKey && !event.isComposing) {
    event.preventDefault();
    $("compose").requestSubmit();
  }
};
$("stop").onclick = () => post("ag-ui/cancel");
$("new").onclick = () => {
  running?.abort();
  thread = sessionStorage.thread = newId();
  showMessages([]);
  $("prompt").focus();
};
$("login").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.token = $("token").value.trim();
  load();
};

// The token arrives after the #, which browsers send to nobody, and leaves the address bar at once.
async function load() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) {
    sessionStorage.token = token;
    history.replaceState(null, "", location.pathname);
  }
  await run("ag-ui/history");
  $($("login").hidden ? "prompt" : "token").focus();
}

addEventListener("hashchange", load);
load();
const card = await (await fetch(".well-known/agent-card.json")).json();
document.title = $("name").textContent = card.name;
$("about").textContent = card.description;
