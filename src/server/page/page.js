// A chat whose messages form a tree, which the browser keeps. A request carries one whole branch, and the server's
// prefix cache finds what branches share, so the page opens no session and leaves nothing behind on the server.

const $ = (id) => document.getElementById(id);

// Strings among the children become text nodes. Nothing here ever parses markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

const button = (label, onclick, properties) => element("button", { type: "button", onclick, ...properties }, label);
const complain = (text) => ($("problem").textContent = text);

// ---- The tree ----

const STORED = "ramet.message."; // One item for each message, so that two tabs do not overwrite each other.
const root = { id: 0, children: [] };
let leaf = root; // The end of the branch that is shown.
let editing = null; // The message that is being rewritten.
let running = null; // The answer that is arriving, and the means to abort it.

const storedKeys = () => Object.keys(localStorage).filter((key) => key.startsWith(STORED));
const newestLeaf = (node) => (node.children.length ? newestLeaf(node.children.at(-1)) : node);
const branchTo = (node) => (node === root ? [] : [...branchTo(node.parent), node]);

function attach(parent, fields) {
  const node = { ...fields, parent, children: [] };
  parent.children.push(node);
  return node;
}

function save({ parent, children, ...fields }) {
  try {
    localStorage.setItem(STORED + fields.id, JSON.stringify({ ...fields, parent: parent.id }));
  } catch (error) {
    complain(`This message will not survive a reload: ${error.message}`);
  }
}

// Ids sort by age, and a child's after its parent's. The fraction tells two tabs' apart.
function add(parent, fields) {
  const node = attach(parent, { id: Math.max(Date.now(), parent.id + 1) + Math.random(), content: "", ...fields });
  save(node);
  return node;
}

function load() {
  const nodes = new Map([[root.id, root]]);
  const stored = storedKeys().map((key) => JSON.parse(localStorage.getItem(key)));
  for (const fields of stored.sort((a, b) => a.id - b.id))
    if (nodes.has(fields.parent)) nodes.set(fields.id, attach(nodes.get(fields.parent), fields));
  show(nodes.get(history.state) ?? newestLeaf(root));
}

// ---- The server ----

async function request(path, options) {
  const key = sessionStorage.getItem("ramet.key");
  const headers = { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) };
  const reply = await fetch(path, { headers, ...options }).catch((error) => {
    throw new Error(`The server cannot be reached: ${error.message}`);
  });
  $("unlock").hidden = reply.status !== 401;
  if (reply.ok) return reply;
  if (reply.status === 401) {
    $("key").focus();
    throw new Error(key ? "The server does not know this API key." : "The server wants an API key.");
  }
  const body = await reply.json().catch(() => null); // A proxy's errors are not JSON.
  throw new Error(body?.error?.message ?? `The server answered ${reply.status} ${reply.statusText}`);
}

async function* chunksOf(reply) {
  const reader = reply.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = ""; ; ) {
    const { value } = await reader.read().catch(() => ({}));
    if (value === undefined) throw new Error("The connection was lost before the answer ended.");
    const lines = (rest + value).split("\n");
    rest = lines.pop();
    for (const line of lines) {
      if (line === "data: [DONE]") return;
      if (line.startsWith("data: ")) yield JSON.parse(line.slice("data: ".length));
    }
  }
}

async function listModels() {
  const listed = await (await request("v1/models")).json();
  const data = listed.data.filter((model) => !model.embedding_width);
  const used = data.find(({ id }) => id === leaf.model);
  $("model").replaceChildren(...data.map((model) => new Option(model.id, model.id, false, model === used)));
  $("model").hidden = data.length < 2;
  complain("");
}

function absorb(node, { error, model, choices, usage, ramet }) {
  if (error) throw new Error(error.message);
  node.model = model;
  for (const { delta, finish_reason } of choices) {
    node.content += delta.content ?? "";
    node.reasoning += delta.reasoning_content ?? "";
    if (finish_reason) node.ending = finish_reason === "length" ? "out of room" : "";
  }
  if (usage) Object.assign(node, { usage, speed: ramet.decode_tokens_per_second });
}

async function answer(question) {
  const messages = branchTo(question).map(({ role, content }) => ({ role, content }));
  const body = { model: $("model").value || null, messages, stream: true, stream_options: { include_usage: true } };
  const node = add(question, { role: "assistant", reasoning: "", ending: "stopped" }); // Until the server says better.
  const { signal } = (running = Object.assign(new AbortController(), { node }));
  show(node);
  $("prompt").focus();
  try {
    const reply = await request("v1/chat/completions", { method: "POST", body: JSON.stringify(body), signal });
    for await (const chunk of chunksOf(reply)) {
      absorb(node, chunk);
      running.frame ??= requestAnimationFrame(drawProgress);
    }
  } catch (error) {
    if (!signal.aborted) Object.assign(node, { error: error.message, ending: "" });
  }
  cancelAnimationFrame(running.frame);
  running = null;
  save(node);
  following(draw);
}

function ask(parent, content) {
  if (running || !content.trim()) return false;
  answer(add(parent, { role: "user", content }));
  return true;
}

// ---- Drawing ----

// Splitting at the lines that are fences leaves prose and code in turn.
function prose(text) {
  return text
    .split(/^ *```[^`\n]*$/m)
    .map((part, index) => element(index % 2 ? "pre" : "p", {}, part.replace(/^\n+|\n+$/g, "")))
    .filter((part) => part.textContent);
}

function figures({ model, usage, speed, ending }) {
  const counts = usage && [
    `${usage.completion_tokens} tokens`,
    speed && `${speed.toFixed(1)} tokens/s`,
    `${usage.prompt_tokens_details.cached_tokens} of ${usage.prompt_tokens} cached`,
  ];
  return element("span", { className: "figures" }, [model, counts, ending].flat().filter(Boolean).join(" · "));
}

function switcher(node, depth) {
  const siblings = node.parent.children;
  const index = siblings.indexOf(node);
  const step = (label, name, by) =>
    button(label, () => show(newestLeaf(siblings.at((index + by) % siblings.length))), {
      id: `${name}-${depth}`,
      ariaLabel: `${name} branch`,
    });
  const place = `${index + 1}/${siblings.length}`;
  return element("span", { className: "switcher" }, step("‹", "previous", -1), place, step("›", "next", 1));
}

function edit(node) {
  const focus = node ? "draft" : `edit-${editing.id}`;
  editing = node;
  draw();
  $(focus).focus();
}

function editor(node) {
  const draft = element("textarea", { id: "draft", value: node.content, ariaLabel: "Your message", required: true });
  const onsubmit = () => void ask(node.parent, draft.value);
  const send = element("button", { className: "primary" }, "Send");
  return element("form", { className: "field", onsubmit }, draft, button("Cancel", () => edit(null)), send);
}

function fill(article, { reasoning, content }) {
  article.querySelector("details").hidden = !reasoning;
  article.querySelector("details p").textContent = reasoning ?? "";
  article.querySelector(".text").replaceChildren(...prose(content));
}

function message(node, depth) {
  if (node === editing) return editor(node);
  const live = node === running?.node;
  const action =
    node.role === "user"
      ? button("Edit", () => edit(node), { id: `edit-${node.id}`, disabled: !!running })
      : button("Retry", () => answer(node.parent), { disabled: !!running });
  const tools = [node.parent.children.length > 1 && switcher(node, depth), action, !live && figures(node)];
  const open = $(`message-${node.id}`)?.querySelector("details").open;
  const article = element(
    "article",
    { id: `message-${node.id}`, className: node.role, ariaLabel: node.role, ariaBusy: live },
    element("details", { open }, element("summary", {}, "Reasoning"), element("p")),
    element("div", { className: "text" }),
    node.error && element("p", { className: "error", role: "alert" }, node.error),
    element("div", { className: "tools" }, ...tools),
  );
  fill(article, node);
  return article;
}

// Messages that follow one another are one list, so only a fork indents.
function limb(first, shown) {
  const list = element("ol");
  for (let node = first; ; node = node.children[0]) {
    const label = (node.content || node.error || node.reasoning || "…").slice(0, 80);
    const visit = () => {
      if (!shown.includes(node)) show(newestLeaf(node));
      $(`message-${node.id}`)?.scrollIntoView({ block: "nearest" });
    };
    const properties = { id: `node-${node.id}`, className: node.role, ariaCurrent: shown.includes(node) };
    list.append(element("li", {}, button(label, visit, properties)));
    if (node.children.length === 1) continue;
    list.append(...node.children.map((child) => element("li", { className: "fork" }, limb(child, shown))));
    return list;
  }
}

function draw() {
  const focused = document.activeElement.id;
  const shown = branchTo(leaf);
  $("chat").replaceChildren(...shown.map(message));
  $("tree").replaceChildren(...root.children.map((first) => limb(first, shown)).reverse());
  $("send").hidden = $("clear").disabled = !!running;
  $("stop").hidden = !running;
  $(focused === "stop" ? "prompt" : focused)?.focus({ preventScroll: true });
}

// Keeps the end in view, unless the reader has scrolled away from it.
function following(change) {
  const { scrollHeight, scrollTop, clientHeight } = $("scroller");
  change();
  if (scrollHeight - scrollTop - clientHeight < 40) $("scroller").scrollTop = $("scroller").scrollHeight;
}

function drawProgress() {
  running.frame = null;
  const article = $(`message-${running.node.id}`);
  if (article) following(() => fill(article, running.node));
}

function show(node) {
  leaf = node;
  editing = null;
  history.replaceState(leaf.id, ""); // Each tab comes back to its own branch.
  draw();
  $("scroller").scrollTop = $("scroller").scrollHeight;
}

// ---- Controls ----

$("compose").onsubmit = () => {
  if (ask(leaf, $("prompt").value)) $("prompt").value = "";
};
$("unlock").onsubmit = () => {
  sessionStorage.setItem("ramet.key", $("key").value.trim());
  $("key").value = "";
  listModels().then(() => $("prompt").focus(), (error) => complain(error.message));
};
$("stop").onclick = () => running?.abort();
$("fold").onclick = () => ($("fold").ariaExpanded = document.body.classList.toggle("unfolded"));
$("new").onclick = () => {
  show(root);
  $("prompt").focus();
};
$("clear").onclick = () => {
  if (!confirm("Delete every chat that this browser keeps?")) return;
  for (const key of storedKeys()) localStorage.removeItem(key);
  root.children = [];
  show(root);
};

addEventListener("submit", (event) => event.preventDefault(), { capture: true });
addEventListener("beforeunload", () => running?.abort()); // Or the answer would end as a lost connection.
addEventListener("pagehide", () => running && save(running.node));
addEventListener("keydown", (event) => {
  if (event.isComposing) return;
  if (event.key === "Escape") editing ? edit(null) : running?.abort();
  if (event.key === "Enter" && !event.shiftKey && event.target.matches("textarea")) {
    event.preventDefault();
    event.target.form.requestSubmit();
  }
});

listModels().catch((error) => complain(error.message));
load();
