// The list of conversations, and what can be done with the open one.
import { $, element } from "./dom.js";
import { post } from "./server.js";

const PAGE = 50;
const titles = new Map();
let limit = PAGE;
let latest = 0;
let app; // { thread(), open(id), attempt(work) }
let name = "Chat";

const dates = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const setMenu = (isOpen) => ($("menu").ariaExpanded = isOpen);

function row({ threadId, title, updated, running, excerpt }) {
  const below = excerpt ?? (running ? "Working…" : dates.format(updated * 1000));
  const link = element("a", { href: `?thread=${encodeURIComponent(threadId)}` });
  link.append(element("span", {}, title || "Untitled"), element("span", { className: "dim" }, below));
  link.ariaCurrent = threadId === app.thread() ? "page" : null;
  link.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    setMenu(false);
    app.open(threadId);
  };
  return element("li", {}, link);
}

export function showTitle(title = titles.get(app.thread())) {
  if (title) titles.set(app.thread(), title);
  document.title = $("title").textContent = title || name;
}

export function clear() {
  latest++;
  titles.clear();
  $("threads").replaceChildren();
  $("more").hidden = $("no-threads").hidden = true;
  showTitle();
}

export async function refresh() {
  const [query, request] = [$("search").value, ++latest];
  let threads = [];
  let empty = query ? "Nothing found." : "No conversations yet.";
  try {
    ({ threads } = await (await post("ag-ui/threads", { query, limit })).json());
  } catch (error) {
    if (!error.status) return; // the conversation's own request reports a lost connection
    empty = error.status === 401 ? "" : error.message;
  }
  if (request !== latest) return;
  const focused = $("threads").contains(document.activeElement) && document.activeElement.href;
  for (const { threadId, title } of threads) titles.set(threadId, title);
  $("threads").replaceChildren(...threads.map(row));
  [...$("threads").querySelectorAll("a")].find(({ href }) => href === focused)?.focus();
  Object.assign($("no-threads"), { hidden: threads.length > 0, textContent: empty });
  $("more").hidden = threads.length < limit;
  showTitle();
}

const act = (action, body) => post(`ag-ui/threads/${action}`, { threadId: app.thread(), ...body });

async function rename() {
  const title = prompt("A new name for this conversation", titles.get(app.thread()))?.trim();
  if (title) showTitle((await (await act("rename", { title })).json()).title);
}

async function remove() {
  if (!confirm(`Delete “${$("title").textContent}” for good?`)) return;
  await act("delete");
  app.open();
}

async function save(format) {
  const href = URL.createObjectURL(await (await act("export", { format })).blob());
  element("a", { href, download: `${$("title").textContent}.${format}` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export async function start(given) {
  app = given;
  $("actions").onclick = async ({ target }) => {
    if (!target.matches("button")) return;
    $("actions").hidePopover();
    await app.attempt({ rename, delete: remove }[target.id] ?? (() => save(target.dataset.format)));
    refresh();
  };
  let typing;
  $("search").oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(refresh, 150);
  };
  $("more").onclick = () => {
    limit += PAGE;
    refresh();
  };
  $("new").onclick = () => {
    setMenu(false);
    app.open();
  };
  $("menu").onclick = () => {
    setMenu($("menu").ariaExpanded === "false");
    $("new").focus();
  };
  $("scroller").onpointerdown = () => void setMenu(false);
  $("side").onkeydown = ({ key }) => {
    if (key !== "Escape") return;
    setMenu(false);
    $("menu").focus();
  };
  const card = await fetch(".well-known/agent-card.json").then((reply) => reply.json()).catch(() => ({}));
  $("name").textContent = name = card.name ?? name;
  $("about").textContent = card.description ?? "";
  showTitle();
}
