// Reading and opening a picture's points by keyboard and by touch. Charts and the heat map share it.
"use strict";

// `lines` are lists of points in the order of their `at`, a number. A point has `text`, and may have a `url` with the
// words that `opens` it, further `links`, a commit's `sha`, and `isMark`. `highlight` shows a point in the picture.
class Readout {
  #lines; #highlight; #compareUrl; #panel; #point; #start; #press;

  constructor(root, lines, highlight, compareUrl) {
    this.#lines = lines.filter((line) => line.length);
    this.#highlight = highlight;
    this.#compareUrl = compareUrl;
    this.#panel = root.querySelector(".readout");
    root.addEventListener("keydown", (event) => event.target.matches("[role=application]") && this.#onKey(event));
    root.addEventListener("pointerdown", (event) => (this.#press = event), true);
    this.#panel.addEventListener("click", ({ target }) => {
      if (target.matches("[data-by]")) this.#along(Number(target.dataset.by));
      if (target.matches("[data-start]")) this.#startHere();
    });
  }

  // A mouse has read the point by hovering, so its click opens it. A finger's first tap only reads it.
  activate(point) {
    const press = this.#press;
    this.#press = null; // A tap is followed by an emulated click, which is not a second tap.
    if (!press) return;
    if (point.url && (press.pointerType === "mouse" || point === this.#point)) {
      return press.ctrlKey || press.metaKey ? open(point.url) : location.assign(point.url);
    }
    this.read(point);
  }

  // When the focus arrives: the point that was being read, or the one of this line that is nearest to it.
  enter(line = this.#line ?? this.#lines[0]) {
    if (line?.length && !line.includes(this.#point)) this.read(this.#nearest(line));
  }

  read(point) {
    this.#point = point;
    const comparison = this.#comparison;
    const links = [point?.url && { text: point.opens, url: point.url }, ...(point?.links ?? []), comparison];
    const start = this.#start && !comparison ? ` · Comparing from ${this.#start.sha.slice(0, 7)}: choose the other end` : "";
    this.#panel.querySelector("[role=status]").textContent = point ? point.text + start : "";
    this.#panel.querySelector(".links").replaceChildren(
      ...links.filter(Boolean).map(({ text, url }) => Object.assign(document.createElement("a"), { href: url, textContent: text })),
    );
    this.#panel.querySelector(".actions").hidden = !point;
    this.#panel.querySelector("[data-start]").hidden = !(this.#compareUrl && point?.sha);
    this.#highlight(point);
  }

  get #line() {
    return this.#lines.find((line) => line.includes(this.#point));
  }

  get #comparison() {
    if (!this.#start || !this.#point?.sha || this.#point.sha === this.#start.sha) return null;
    const [base, head] = [this.#start, this.#point].sort((one, other) => one.at - other.at).map(({ sha }) => sha);
    return { text: `Compare ${base.slice(0, 7)}…${head.slice(0, 7)}`, url: `${this.#compareUrl}?${new URLSearchParams({ base, head })}` };
  }

  #startHere() {
    if (this.#compareUrl && this.#point?.sha) this.#start = this.#point;
    this.read(this.#point);
  }

  #nearest(line) {
    const distance = (point) => Math.abs(point.at - this.#point.at);
    return this.#point ? line.reduce((best, point) => (distance(point) < distance(best) ? point : best)) : line.at(-1);
  }

  #along(by, wanted = () => true) {
    const at = this.#line.indexOf(this.#point);
    const onward = by > 0 ? this.#line.slice(at + 1) : this.#line.slice(0, at).reverse();
    this.read(onward.find(wanted) ?? onward.at(-1) ?? this.#point);
  }

  #across(by) {
    this.enter(this.#lines[this.#lines.indexOf(this.#line) + by]);
  }

  #onKey(event) {
    const action = {
      ArrowLeft: () => this.#along(-1),
      ArrowRight: () => this.#along(1),
      ArrowUp: () => this.#across(-1),
      ArrowDown: () => this.#across(1),
      PageUp: () => this.#along(-1, (point) => point.isMark),
      PageDown: () => this.#along(1, (point) => point.isMark),
      Home: () => this.read(this.#line[0]),
      End: () => this.read(this.#line.at(-1)),
      Enter: () => this.#point.url && location.assign(this.#point.url),
      " ": () => (this.#comparison ? location.assign(this.#comparison.url) : this.#startHere()),
      Escape: () => this.read((this.#start = undefined)),
    }[event.key];
    if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    if (this.#point) action();
    else if (event.key !== "Escape") this.enter();
  }
}
