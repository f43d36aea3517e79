// Put the page together, once the browser has read all of it.

let player;

function makeViews(player) {
  const { recording } = player;
  const views = recording.layers.flatMap((layer) => {
    const Kind = layer.dims === 2 ? FlatView : SolidView;
    const camera = Kind.camera(layer, recording);
    // With nothing else to show, before and after go side by side.
    const stages =
      layer.has.oldPoints && recording.layers.length === 1 ? ["Before", "After"] : [null];
    return stages.map((stage) => new Kind(player, layer, camera, stage));
  });
  const tabs = views.map((view) => [
    view.tab,
    () => (player.view = view),
    () => player.view === view,
  ]);
  for (const view of views) view.addButtons(".tabs", ...tabs);
  return views;
}

function start(recording) {
  player = new Player(recording);
  showFacts(recording);
  showWorst(player);
  showMarks(recording);
  player.views = makeViews(player);
  player.view = player.views.at(-1);
  player.charts = recording.length > 1 ? makeCharts(player) : [];
  player.parts = [...player.views, ...player.charts];
  player.parts.push(
    new Timeline(player),
    new Details(player),
    new Summary(player),
    new Transport(player),
  );
  listenToKeys(player);
  recording.onerror = refuse;
  [$("#status").hidden, $("main").hidden] = [true, false];
  player.change(() => recording.isVideo && player.choose(0));
}

function refuse(error) {
  console.warn(error);
  [$("#status").hidden, $("main").hidden] = [false, true];
  $("#status").textContent = window.DecompressionStream
    ? "This report is incomplete or damaged: it may have been cut short in copying. Get it again, or make it anew."
    : "This report needs a browser from 2024 or later.";
}

addEventListener("DOMContentLoaded", () => Recording.open().then(start, refuse));
