// Put the page together.

function makeViews(player) {
  const { recording } = player;
  return recording.layers.flatMap((layer) => {
    const Kind = layer.dims === 2 ? FlatView : SolidView;
    const camera = Kind.camera(layer, recording);
    // With nothing else to show, before and after go side by side.
    const stages = layer.hasBefore && recording.layers.length === 1 ? ["Before", "After"] : [null];
    return stages.map((stage) => new Kind(player, layer, camera, stage));
  });
}

function makeStrips(player) {
  const { length, marks } = player.recording;
  const present = [...MARKS, MISSING].filter(({ name }) => marks[name]?.some(Boolean));
  $("#overview small").append(...present.map(({ colour, plural }) => key(colour, plural)));
  $("footer").classList.toggle("unmarked", !present.length);
  const overview = new MarkStrip(player, $("#overview canvas"), () => [0, length]);
  if (player.window[1] === length) return [overview];
  const canvas = make("canvas", {});
  $("#strips").append(make("div", { className: "strip" }, make("span", {}, "Near this frame"), canvas));
  return [overview, new MarkStrip(player, canvas, () => player.window)];
}

let player;
Recording.open().then((recording) => {
  player = new Player(recording);
  showFacts(recording);
  showWorst(player);
  player.parts = [...makeViews(player), ...makeStrips(player), new Details(player)];
  player.charts = recording.length > 1 ? makeCharts(player) : [];
  player.parts.push(...player.charts, new Transport(player));
  player.change();
});
