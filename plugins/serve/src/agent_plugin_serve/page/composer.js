// The message being written: its text, which is kept for each conversation, and its files.
import { $, element } from "./dom.js";
import { newId } from "./server.js";

const prompt = $("prompt");
const drafts = new Map(); // conversation -> its files
let thread = "";
let files = [];
let restored = null;
// Sending a message again under its id replaces it, so one whose fate is unknown is never there twice.
let id = newId();

function changed() {
  if (prompt.value) sessionStorage[`draft:${thread}`] = prompt.value;
  else delete sessionStorage[`draft:${thread}`];
  drafts.set(thread, files);
  $("files").replaceChildren(...files.map(chip));
}

function chip(file) {
  const onclick = () => {
    files = files.filter((each) => each !== file);
    changed();
    prompt.focus();
  };
  return element("button", { type: "button", ariaLabel: `Remove ${file.name}`, onclick }, `${file.name} ×`);
}

export function open(conversation) {
  [thread, id] = [conversation, newId()];
  prompt.value = sessionStorage[`draft:${thread}`] ?? "";
  files = drafts.get(thread) ?? [];
  changed();
}

export const current = () => (prompt.value.trim() || files.length ? { id, text: prompt.value, files } : null);

export function forget(sent) {
  id = newId();
  prompt.value = prompt.value.startsWith(sent.text) ? prompt.value.slice(sent.text.length) : prompt.value;
  files = files.filter((file) => !sent.files.includes(file));
  changed();
}

export function restore(sent) {
  if (current()) return;
  ({ id, text: prompt.value, files } = restored = sent);
  changed();
}

// The message that was handed back is getting its answer after all.
export function withdraw() {
  if (restored?.id === id) forget(restored);
}

function partOf(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onerror = () => reject(new Error(`${file.name} cannot be read. Remove it, or attach it again.`));
    reader.onload = () => {
      const value = reader.result.split(";base64,")[1] ?? "";
      const source = { type: "data", value, mimeType: file.type || "application/octet-stream" };
      resolve({ type: file.type.startsWith("image/") ? "image" : "document", source, metadata: { filename: file.name } });
    };
    reader.readAsDataURL(file);
  });
}

export async function messageOf(draft) {
  const parts = await Promise.all(draft.files.map(partOf));
  return { id: draft.id, role: "user", content: [{ type: "text", text: draft.text.trim() }, ...parts] };
}

function take(given, event) {
  if (!given.length) return;
  event?.preventDefault();
  files = [...files, ...given];
  changed();
  prompt.focus();
}

prompt.oninput = () => {
  id = newId();
  changed();
};
prompt.onkeydown = (event) => {
  const hasKeyboard = !matchMedia("(pointer: coarse)").matches; // a phone has no Shift-Enter
  if (event.key === "Enter" && hasKeyboard && !event.shiftKey && !event.isComposing) {
    event.preventDefault();
    $("compose").requestSubmit();
  }
};
// Office programs put a picture of the copied text beside it.
prompt.onpaste = (event) => {
  if (!event.clipboardData.getData("text/plain")) take(event.clipboardData.files, event);
};
$("attach").onclick = () => $("picker").click();
$("picker").onchange = ({ target }) => {
  take(target.files);
  target.value = "";
};
document.ondragover = (event) => {
  if (event.dataTransfer.types.includes("Files")) event.preventDefault();
};
document.ondrop = (event) => take(event.dataTransfer.files, event);
