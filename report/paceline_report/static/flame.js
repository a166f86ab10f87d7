// <flame-graph>: draws the JSON that it holds, callers above callees. Each frame is a button, and one takes the focus.
{
  const ROW_PX = 24;
  const LEAST_PX = 2; // A narrower frame appears once a caller of it is zoomed.
  const LEAST_LABEL_PX = 24;

  const element = (tag, properties = {}, ...children) => {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
  };
  const percent = (part, whole) => `${whole ? ((100 * part) / whole).toFixed(part < whole / 10 ? 1 : 0) : 0}%`;

  function framesOf({ functions, frames }) {
    const callers = [];
    return frames.map(([depth, index, base, head, shade, baseText, headText, difference]) => {
      const frame = { ...functions[index], depth, base, head, shade, baseText, headText, difference, callees: [] };
      frame.caller = callers[depth - 1];
      frame.caller?.callees.push(frame);
      return (callers[depth] = frame);
    });
  }

  function callersOf(frame) {
    return frame.caller ? [...callersOf(frame.caller), frame.caller] : [];
  }

  class FlameGraph extends HTMLElement {
    #frames;
    #root;
    #zoomed;
    #chosen;
    #side = "head";
    #found = [];
    #buttons = new Map(); // Of the frames that are drawn, from left to right within each depth.
    #width = 0;

    connectedCallback() {
      if (this.#frames) return;
      this.#frames = framesOf(JSON.parse(this.#part("script").textContent));
      this.#root = this.#zoomed = this.#chosen = this.#frames[0];
      const search = this.#part("input");
      search.addEventListener("input", () => this.#search());
      search.addEventListener("keydown", (event) => event.key === "Enter" && this.#next(event.shiftKey ? -1 : 1));
      this.#part("[data-reset]").addEventListener("click", () => this.#zoom(this.#root));
      for (const button of this.querySelectorAll("[data-side]")) {
        button.addEventListener("click", () => this.#setSide(button.dataset.side));
      }
      this.#part(".frames").addEventListener("keydown", (event) => this.#press(event));
      this.#part(".frames").addEventListener("pointerleave", () => this.#read(this.#chosen));
      // A closed row has no width, so its graph is drawn when it is opened.
      const fit = () => this.clientWidth && this.clientWidth !== this.#width && this.#draw();
      new ResizeObserver(() => requestAnimationFrame(fit)).observe(this);
      fit();
    }

    #part(selector) {
      return this.querySelector(selector);
    }

    #draw() {
      const area = this.#part(".frames > div");
      const hadFocus = area.contains(document.activeElement);
      const [side, found] = [this.#side, new Set(this.#found)];
      this.#width = this.clientWidth;
      this.#buttons = new Map(callersOf(this.#zoomed).map((frame) => [frame, this.#button(frame, 0, 1, "caller")]));
      const place = (frame, left, width) => {
        this.#buttons.set(frame, this.#button(frame, left, width));
        for (const callee of frame.callees) {
          const share = callee[side] / this.#zoomed[side];
          if (share * this.#width >= LEAST_PX) place(callee, left, share);
          left += share;
        }
      };
      place(this.#zoomed, 0, 1);
      for (const [frame, button] of this.#buttons) button.classList.toggle("found", found.has(frame));
      area.replaceChildren(...this.#buttons.values());
      area.style.height = `${ROW_PX * (1 + Math.max(...[...this.#buttons.keys()].map((frame) => frame.depth)))}px`;
      this.#part("[data-reset]").disabled = this.#zoomed === this.#root;
      this.#choose(this.#buttons.has(this.#chosen) ? this.#chosen : this.#zoomed, hadFocus);
    }

    #button(frame, left, width, role) {
      const text = `${frame.changed ? "✎ " : ""}${frame.name} ${frame.difference}`.trim();
      const button = element("button", { type: "button", tabIndex: -1 }, text);
      button.setAttribute("aria-label", `${frame.name}${frame.where ? `, ${frame.where}` : ""}. ${this.#figures(frame)}`);
      button.className = [
        frame.kind,
        role,
        frame.changed && "changed",
        frame.shade && `${frame.shade > 0 ? "worse" : "better"} shade-${Math.abs(frame.shade)}`,
        width * this.#width < LEAST_LABEL_PX && "narrow-frame",
      ].filter(Boolean).join(" ");
      Object.assign(button.style, { top: `${frame.depth * ROW_PX}px`, left: `${left * 100}%`, width: `${width * 100}%` });
      button.addEventListener("click", () => this.#zoom(frame));
      button.addEventListener("pointermove", () => this.#read(frame));
      return button;
    }

    #figures(frame) {
      const times = this.#part("[data-side]") ? `${frame.baseText} → ${frame.headText}` : frame.headText;
      return [
        times + (frame.difference && ` (${frame.difference})`),
        `${percent(frame[this.#side], this.#root[this.#side])} of the ${this.#part("[data-side]") ? this.#side : "call"}`,
        frame.calls && `calls in all: ${frame.calls}`,
        frame.changed && "changed",
      ].filter(Boolean).join(" · ");
    }

    #read(frame) {
      const where = frame.address ? element("a", { href: frame.address }, frame.where) : (frame.where ?? "");
      const figures = element("span", {}, this.#figures(frame));
      this.#part(".reading").replaceChildren(element("code", {}, frame.name), " ", where, figures);
    }

    #choose(frame, takesFocus) {
      this.#chosen = frame;
      for (const [own, button] of this.#buttons) {
        button.tabIndex = own === frame ? 0 : -1;
        button.classList.toggle("chosen", own === frame && own !== this.#root);
      }
      if (takesFocus) this.#buttons.get(frame).focus();
      this.#read(frame);
    }

    #zoom(frame, takesFocus = true) {
      this.#zoomed = this.#chosen = frame;
      this.#draw();
      this.#choose(frame, takesFocus);
    }

    #setSide(side) {
      this.#side = side;
      for (const button of this.querySelectorAll("[data-side]")) {
        button.setAttribute("aria-pressed", button.dataset.side === side);
      }
      while (!this.#zoomed[side] && this.#zoomed.caller) this.#zoomed = this.#zoomed.caller;
      this.#search();
    }

    #search() {
      const words = this.#part("input").value.toLowerCase().split(/\s+/).filter(Boolean);
      const holdsWords = (frame) => words.every((word) => `${frame.name} ${frame.where ?? ""}`.toLowerCase().includes(word));
      const matches = words.length ? this.#frames.slice(1).filter(holdsWords) : [];
      const side = this.#side;
      this.#found = matches.filter((frame) => frame[side]).sort((one, other) => other[side] - one[side]);
      const found = new Set(this.#found);
      const outermost = this.#found.filter((frame) => !callersOf(frame).some((caller) => found.has(caller)));
      const share = percent(outermost.reduce((sum, frame) => sum + frame[side], 0), this.#root[side]);
      const none = matches.length ? `Only at the ${side === "head" ? "base" : "head"}` : "No match";
      const summary = found.size ? `${found.size} ${found.size === 1 ? "match" : "matches"}, ${share} of the time` : none;
      this.#part("output").textContent = words.length ? summary : "";
      this.#draw();
    }

    // Zooms to a match, the heaviest first. The focus stays in the search box, for the next.
    #next(step) {
      const [count, at] = [this.#found.length, this.#found.indexOf(this.#zoomed)];
      if (!count) return;
      const index = (Math.max(at, step > 0 ? -1 : 0) + step + count) % count;
      this.#zoom(this.#found[index], false);
      this.#part(".frames").scrollTop = (this.#zoomed.depth - 3) * ROW_PX;
      this.#part("output").textContent = `Match ${index + 1} of ${count}: ${this.#zoomed.name}`;
    }

    #press(event) {
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      const [chosen, drawn] = [this.#chosen, [...this.#buttons.keys()]];
      const row = drawn.filter((frame) => frame.depth === chosen.depth);
      const callees = drawn.filter((frame) => frame.caller === chosen);
      const moves = {
        ArrowUp: chosen.caller,
        ArrowDown: callees.sort((one, other) => other[this.#side] - one[this.#side])[0],
        ArrowLeft: row[row.indexOf(chosen) - 1],
        ArrowRight: row[row.indexOf(chosen) + 1],
        Home: this.#root,
      };
      if (event.key in moves) this.#choose(moves[event.key] ?? chosen, true);
      else if (event.key === "Escape") this.#zoom(this.#root);
      else if (event.key === "/") this.#part("input").select();
      else return;
      event.preventDefault();
      event.stopPropagation();
    }
  }

  customElements.define("flame-graph", FlameGraph);
}
