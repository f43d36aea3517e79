// The buttons, menus and frame box under the timeline.

const MOST_IN_MENU = 5000;

/** The kinds of run that this recording has, to step through. */
function jumpsOf(recording) {
  return [
    { name: "repairs", noun: repairWords(recording).noun, colour: COLOURS.repair, letter: "R" },
    { name: "doubts", noun: "doubt", colour: COLOURS.doubt, letter: "D" },
    { name: "events", noun: "event", colour: COLOURS.contact, letter: "E" },
  ].filter(({ name }) => recording.runs[name].length);
}

class Transport {
  constructor(player) {
    const { recording } = player;
    Object.assign(this, { player, box: $("#frame"), menu: $("#individual") });
    const { box, menu } = this;
    $("#play").onclick = () => player.play();
    $("#back").onclick = () => player.go(player.moment - 1);
    $("#forward").onclick = () => player.go(player.moment + 1);

    box.onfocus = () => box.select();
    box.oninput = () => box.classList.add("edited");
    box.onblur = () => this.commit();

    menu.hidden = recording.individuals.length < 2 || recording.individuals.length > MOST_IN_MENU;
    if (!menu.hidden) menu.append(...recording.individuals.map((name) => new Option(name)));
    menu.onchange = () => player.choose(menu.selectedIndex);

    for (const kind of jumpsOf(recording)) {
      const button = (direction, ariaLabel, text) =>
        make(
          "button",
          { ariaLabel, title: ariaLabel, onclick: () => player.jump(kind, direction) },
          text,
        );
      const previous = button(-1, `Previous ${kind.noun}`, "‹");
      const next = button(1, `Next ${kind.noun}`, key(kind.colour, `${capitalised(kind.noun)} ›`));
      $("#jumps").append(make("span", { className: "group" }, previous, next));
    }
  }

  /** Go to the frame nearest to what was typed. What is no number is dropped. */
  commit() {
    const { player, box } = this;
    const typed = box.matches(".edited") ? parseFloat(box.value.replaceAll(",", "")) : NaN;
    box.classList.remove("edited");
    if (Number.isFinite(typed)) player.go(player.recording.momentOf(typed, player.moment));
    this.draw();
  }

  draw() {
    const { box, menu } = this;
    const { recording, moment, who } = this.player;
    const frame = String(recording.marks.frame[moment]);
    if (!box.matches(".edited") && box.value !== frame) box.value = frame;
    if (menu.selectedIndex !== who) menu.selectedIndex = who;
    $("#clock").textContent = whenText(recording, moment);
  }
}
