// Text from the model goes into the page only through textContent.
const $ = (id) => document.getElementById(id);
const canvas = document.querySelector("canvas");
const TILE = 512;
const view = { x: 0.5, y: 0.5, scale: TILE };
const inputs = new Map();
const tiles = new Map();
let model, dots = [], explained = null, latest = 0, timer;

function element(tag, text = "", ...children) {
  const made = document.createElement(tag);
  made.textContent = text ?? "";
  made.append(...children);
  return made;
}

function money(amount, signDisplay = "auto") {
  return amount.toLocaleString("en", { signDisplay, maximumFractionDigits: Math.abs(amount) < 100 ? 2 : 0 });
}
const signed = (amount) => (amount ? money(amount, "always") : "");
const rounded = (amount) => money(Number(amount.toPrecision(3)));

async function ask(path, body, type = "application/json") {
  const headers = { "Content-Type": type, ...($("token").value && { Authorization: `Bearer ${$("token").value}` }) };
  const answer = await fetch(path, body === undefined ? { headers } : { method: "POST", headers, body });
  $("door").hidden = answer.status !== 401;
  if (answer.ok) return answer;
  const { detail } = await answer.json();
  throw new Error(typeof detail === "string" ? detail : detail.map((each) => [...each.loc.slice(1, 2), each.msg].join(": ")).join("\n"));
}

async function attempt(work) {
  try {
    $("trouble").textContent = "";
    await work();
  } catch (error) {
    $("trouble").textContent = error.message;
  }
}

// Web Mercator, with the world as a unit square.
const project = (lat, lon) => [(lon + 180) / 360, (1 - Math.asinh(Math.tan((lat * Math.PI) / 180)) / Math.PI) / 2];
function pixel(lat, lon) {
  const [x, y] = project(lat, lon);
  return [(x - view.x - Math.round(x - view.x)) * view.scale + canvas.width / 2, (y - view.y) * view.scale + canvas.height / 2];
}

function drawTiles(pen) {
  const zoom = Math.max(0, Math.min(19, Math.round(Math.log2(view.scale / TILE)))), count = 2 ** zoom, side = view.scale / count;
  const [left, top] = [view.x * view.scale - canvas.width / 2, view.y * view.scale - canvas.height / 2];
  for (let x = Math.floor(left / side); x * side < left + canvas.width; x++) {
    for (let y = Math.max(0, Math.floor(top / side)); y < count && y * side < top + canvas.height; y++) {
      const src = model.basemap.replace("{z}", zoom).replace("{x}", ((x % count) + count) % count).replace("{y}", y);
      if (!tiles.has(src)) tiles.set(src, Object.assign(new Image(), { onload: draw, src }));
      if (tiles.get(src).naturalWidth) pen.drawImage(tiles.get(src), x * side - left, y * side - top, side, side);
    }
  }
}

function draw() {
  const pen = canvas.getContext("2d");
  const disc = ([x, y], radius, colour) => {
    pen.fillStyle = colour;
    pen.beginPath();
    pen.arc(x, y, radius, 0, 2 * Math.PI);
    pen.fill();
  };
  pen.clearRect(0, 0, canvas.width, canvas.height);
  if (model.basemap) drawTiles(pen);
  dots.forEach(([lat, lon], rank) => disc(pixel(lat, lon), 4.5, `hsl(210 45% ${82 - (62 * rank) / dots.length}%)`));
  Object.assign(pen, { font: "bold 22px system-ui", textAlign: "center", textBaseline: "middle" });
  explained?.comparables.forEach((sale, at) => {
    disc(pixel(sale.lat, sale.lon), 17, "#1f2933");
    pen.fillStyle = "#fff";
    pen.fillText(at + 1, ...pixel(sale.lat, sale.lon));
  });
  const here = pixel(...["lat", "lon"].map((kind) => ofKind(kind).valueAsNumber));
  disc(here, 14, "#fff");
  disc(here, 11, "#d95f02");
}

const ofKind = (kind) => [...inputs].find(([column]) => column.kind === kind)?.[1];

function place(lat, lon) {
  ofKind("lat").value = lat.toFixed(5);
  ofKind("lon").value = (((lon + 540) % 360) - 180).toFixed(5);
  // A town's name from the last point would be wrong here. Blank, it is taken from the sales nearby.
  for (const [column, input] of inputs) if (model.places.includes(column.name)) input.value = "";
}

function setUpMap() {
  const axes = [0, 1].map((axis) => dots.map(([lat, lon]) => project(lat, lon)[axis]).sort((a, b) => a - b));
  const [[west, east], [north, south]] = axes.map((each) => [0.002, 0.998].map((share) => each[Math.floor(share * each.length)]));
  const scale = 0.9 * Math.min(canvas.width / (east - west + 1e-6), canvas.height / (south - north + 1e-6));
  Object.assign(view, { x: (west + east) / 2, y: (north + south) / 2, scale });
  const zoom = (factor) => {
    const here = project(...["lat", "lon"].map((kind) => ofKind(kind).valueAsNumber || 0));
    const [x, y] = [here[0] + Math.round(view.x - here[0]), here[1]];
    const scale = Math.max(TILE, Math.min(2 ** 29, view.scale * factor)), kept = view.scale / scale;
    Object.assign(view, { x: x + (view.x - x) * kept, y: y + (view.y - y) * kept, scale });
    draw();
  };
  [2, 0.5].forEach((factor, at) => ($("zoom").children[at].onclick = () => zoom(factor)));
  let dragged = 0;
  const unit = () => canvas.width / canvas.clientWidth / view.scale;
  canvas.onpointerdown = () => (dragged = 0);
  canvas.onpointermove = (event) => {
    if (!event.buttons) return;
    dragged += Math.hypot(event.movementX, event.movementY);
    view.x -= event.movementX * unit();
    view.y -= event.movementY * unit();
    draw();
  };
  canvas.onclick = (event) => {
    if (dragged > 4) return;
    const x = view.x + (event.offsetX - canvas.clientWidth / 2) * unit(), y = view.y + (event.offsetY - canvas.clientHeight / 2) * unit();
    place((Math.atan(Math.sinh(Math.PI * (1 - 2 * y))) * 180) / Math.PI, 360 * x - 180);
    revalue();
  };
  place(...dots[dots.length >> 1]);
}

function setUpForm() {
  model.columns.filter((column) => column.kind !== "axis").forEach((column, at) => {
    const type = { date: "date", id: "text", category: "text" }[column.kind] ?? "number";
    const input = Object.assign(element("input"), { type, step: "any", name: column.name, value: column.typical ?? "" });
    const levels = Object.assign(element("datalist", "", ...column.levels.map((level) => element("option", level))), { id: `levels-${at}` });
    if (column.levels.length) input.setAttribute("list", levels.id);
    inputs.set(column, input);
    $("fields").append(element("label", "", element("span", column.name), input, levels));
  });
  $("fields").oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(revalue, 150);
  };
  $("fields").onsubmit = (event) => event.preventDefault();
}

function revalue() {
  const mine = ++latest;
  const cell = (input) => (input.value === "" ? null : input.type === "number" ? input.valueAsNumber : input.value);
  const property = Object.fromEntries([...inputs].map(([column, input]) => [column.name, cell(input)]));
  return attempt(async () => {
    let found = null;
    try {
      found = await (await ask("explain", JSON.stringify(property))).json();
    } finally {
      if (mine === latest) show(found);
    }
  });
}

function show(found) {
  explained = found;
  const { value, low, high, confidence, status, level } = found?.valuation ?? {};
  const sales = found?.comparables ?? [];
  $("value").textContent = value ? money(value) : "No value";
  $("range").textContent = value ? `${100 * level}% range ${rounded(low)} to ${rounded(high)}, ${confidence} confidence` : "";
  $("status").textContent = status === "ok" ? "" : status;
  $("heading").textContent = !sales.length ? "" : found.is_arithmetic ? "Comparables, adjusted to the property" : "Similar sales, for comparison only";
  const row = (title, text, note = () => "") =>
    element("tr", "", element("td", title), ...sales.map((sale) => element("td", "", element("small", note(sale)), text(sale))));
  const size = (name) => sales.reduce((total, sale) => total + Math.abs(sale.adjustments[name] ?? 0), 0);
  const names = Object.keys(found?.property.attributes ?? {}).sort((a, b) => size(b) - size(a));
  $("grid").replaceChildren(...(!sales.length ? [] : [
    element("tr", "", element("th"), ...sales.map((sale, at) => element("th", `${at + 1}. ${sale.id}`))),
    row("Price", (sale) => money(sale.price), (sale) => ("km" in sale ? `${sale.km.toFixed(2)} km away` : "")),
    ...("date" in sales[0] ? [row("Date", (sale) => signed(sale.time_adjustment), (sale) => sale.date)] : []),
    ...names.map((name) => row(name, (sale) => signed(sale.adjustments[name]), (sale) => sale.attributes[name])),
    ...(sales.some((sale) => sale.odd_price_adjustment) ? [row("Odd price", (sale) => signed(sale.odd_price_adjustment))] : []),
    row("Adjusted price", (sale) => element("b", money(sale.adjusted))),
    ...(found.is_arithmetic ? [row("Weight", (sale) => `${(100 * sale.weight).toFixed(1)}%`)] : []),
  ]));
  const shown = { line: "these comparables, weighted", amount: sales.reduce((total, sale) => total + sale.amount, 0) };
  const lines = found?.is_arithmetic ? [shown, ...found.lines, { line: "value", amount: value }] : [];
  $("lines").replaceChildren(...lines.map(({ line, amount }) => element("tr", "", element("td", line), element("td", money(amount)))));
  if (dots.length) draw();
}

$("file").onchange = () => attempt(async () => {
  const [file] = $("file").files;
  $("download").hidden = true;
  if (!file) return;
  const answer = await ask(`value-file?name=${encodeURIComponent(file.name)}`, file, "application/octet-stream");
  URL.revokeObjectURL($("download").href);
  Object.assign($("download"), { href: URL.createObjectURL(await answer.blob()), hidden: false });
});

const start = () => attempt(async () => {
  const [about, map] = await Promise.all(["model", "map"].map(async (path) => (await ask(path)).json()));
  if (!model) {
    [model, dots] = [about, map.sort((a, b) => a[2] - b[2])];
    $("about").textContent = `From ${model.sales.toLocaleString("en")} sales in ${model.input_name}${model.last_sale ? `, to ${model.last_sale}` : ""}.`;
    document.querySelector("main").hidden = false;
    $("where").hidden = !dots.length;
    $("docs").hidden = Boolean($("token").value);
    setUpForm();
    if (dots.length) setUpMap();
  }
  await revalue();
});

$("door").onsubmit = (event) => {
  event.preventDefault();
  start();
};
start();
