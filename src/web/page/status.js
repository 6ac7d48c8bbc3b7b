// Everything from the server goes into the page as text, never as markup.

const POLL_MS = 1000;
const SPAN_SECONDS = 120;
const SHOWN_CLIENTS = 10;
const KINDS = ["reads", "writes"];
const PLOT = { left: 48, right: 512, top: 10, bottom: 148 };

const byId = (id) => document.getElementById(id);
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const points = [];
let previous;

function size(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${+(bytes / 1024 ** power).toFixed(1)} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

function element(name, className, ...children) {
  const made = document.createElement(name);
  made.className = className;
  made.append(...children);
  return made;
}

function shape(name, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", name);
  Object.entries(attributes).forEach(([key, value]) => made.setAttribute(key, value));
  made.textContent = text;
  return made;
}

/** Each cell is aligned as its heading is. */
function fillTable(id, rows) {
  const headings = byId(id).parentElement.tHead.rows[0].cells;
  const cell = (content, column) => element("td", headings[column].className, content);
  byId(id).replaceChildren(...rows.map((row) => element("tr", "", ...row.map(cell))));
}

function drawChart(name, now) {
  const highest = Math.max(...points.flatMap((point) => KINDS.map((kind) => point[name][kind] ?? 0)));
  const step = 10 ** Math.floor(Math.log10(highest || 1));
  const top = [1, 2, 5, 10].map((times) => times * step).find((value) => value >= highest);
  const x = (time) => PLOT.right - ((now - time) / SPAN_SECONDS) * (PLOT.right - PLOT.left);
  const y = (value) => PLOT.bottom - (value / top) * (PLOT.bottom - PLOT.top);
  const grid = [0, top / 2, top].flatMap((value) => [
    shape("line", { x1: PLOT.left, x2: PLOT.right, y1: y(value), y2: y(value) }),
    shape("text", { x: PLOT.left - 6, y: y(value) + 4, "text-anchor": "end" }, compact.format(value)),
  ]);
  const lines = KINDS.map((kind) => {
    const values = points.map((point) => point[name][kind]);
    const steps = values.map((value, index) => {
      const place = `${x(points[index].time)} ${y(value)}`;
      if (value === undefined) return "";
      return values[index - 1] === undefined ? `M${place}h0` : `L${place}`;
    });
    const latest = values.at(-1);
    byId(name).querySelector(`.legend .${kind}`).textContent =
      `${kind} ${latest === undefined ? "–" : compact.format(latest)}`;
    return shape("path", { class: kind, d: steps.join("") });
  });
  const times = [
    shape("text", { x: PLOT.left, y: PLOT.bottom + 18 }, `${SPAN_SECONDS / 60} min ago`),
    shape("text", { x: PLOT.right, y: PLOT.bottom + 18, "text-anchor": "end" }, "now"),
  ];
  byId(name).querySelector("svg").replaceChildren(...grid, ...times, ...lines);
}

function addPoint(now) {
  // The server's clock goes back when it restarts, and its counts when they are reset.
  if (previous && now.seconds <= previous.seconds) points.length = 0;
  else if (previous) {
    const point = { time: now.seconds, rate: {}, latency: {} };
    for (const kind of KINDS) {
      const count = now[kind].count - previous[kind].count;
      if (count >= 0) point.rate[kind] = count / (now.seconds - previous.seconds);
      if (count > 0) point.latency[kind] = (now[kind].milliseconds - previous[kind].milliseconds) / count;
    }
    points.push(point);
  }
  while (points.length && points[0].time < now.seconds - SPAN_SECONDS) points.shift();
}

function memberRow(member, ownId) {
  const trouble = { not_serving: "not serving", unreachable: "unreachable", unasked: "unknown" };
  const role = element("span", member.mode ? "good" : "bad", member.mode ?? trouble[member.state]);
  role.title = member.cause ?? "";
  const id = member.id === ownId ? `${member.id} (this)` : member.id;
  const known = [member.implementation, member.zxid, member.lag, member.connections];
  return [id, member.address, role, ...known.map((value) => value ?? "–")];
}

function clientRows(now) {
  const before = new Map(previous?.clients?.map((client) => [client.address, client.requests]));
  const rate = ({ address, requests }) =>
    Math.max(0, (requests - (before.get(address) ?? requests)) / (now.seconds - previous?.seconds) || 0);
  return now.clients
    .sort((a, b) => rate(b) - rate(a) || b.requests - a.requests)
    .slice(0, SHOWN_CLIENTS)
    .map((client) => [client.address, client.session, whole.format(rate(client)), client.latency.toFixed(2)]);
}

function showState(mode, isWell, notice) {
  byId("mode").textContent = mode;
  byId("mode").className = `badge ${isWell ? "good" : "bad"}`;
  byId("notice").textContent = notice;
  byId("notice").hidden = isWell;
}

function show(now) {
  const isWell = now.mode !== null && now.mode !== "read-only";
  showState(now.mode ?? "not serving", isWell, `This server has been without a quorum since ${now.cause}.`);
  byId("server").textContent = now.id === null ? "" : `server ${now.id}`;
  byId("version").textContent = `version ${now.version}`;
  const totals = {
    Nodes: whole.format(now.nodes),
    Data: size(now.bytes),
    Connections: whole.format(now.connections),
    Watches: whole.format(now.watches),
    Zxid: now.zxid,
  };
  const card = ([name, value]) => element("div", "", element("dt", "", name), element("dd", "", value));
  byId("totals").replaceChildren(...Object.entries(totals).map(card));

  byId("ensemble").hidden = now.members.length === 0;
  fillTable("members", now.members.map((member) => memberRow(member, now.id)));
  addPoint(now);
  ["rate", "latency"].forEach((name) => drawChart(name, now.seconds));

  document.querySelectorAll(".private").forEach((section) => (section.hidden = !now.clients));
  byId("withheld").hidden = Boolean(now.clients);
  fillTable("clients", now.clients ? clientRows(now) : []);
  fillTable("subtrees", (now.subtrees ?? []).map((it) => [it.path, whole.format(it.nodes), size(it.bytes)]));
  previous = now;
}

async function poll() {
  const now = await fetch("status.json", { signal: AbortSignal.timeout(10_000) })
    .then((response) => response.json())
    .catch(() => null);
  setTimeout(poll, POLL_MS);
  if (now) show(now);
  else showState("unreachable", false, "The server does not answer. These figures are its last.");
}

poll();
