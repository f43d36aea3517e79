// The data that report/contents.py put into the page. Blocks are unpacked only near the playhead.

const stored = (id) => JSON.parse(document.getElementById(id).textContent);

function bytesOf(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

/** The channels that report/packing.py packed. */
class Table {
  static async open({ layout, data }) {
    const stream = new Response(bytesOf(data)).body.pipeThrough(new DecompressionStream("deflate"));
    return new Table(layout, new Uint8Array(await new Response(stream).arrayBuffer()));
  }

  constructor(layout, bytes) {
    this.layout = layout;
    this.bytes = bytes;
    this.channels = new Map();
  }

  /** A channel's values, row after row, or undefined if there is no such channel. */
  all(name) {
    if (!this.channels.has(name)) this.channels.set(name, this.layout[name] && this.decode(name));
    return this.channels.get(name);
  }

  row(name, row) {
    const width = this.layout[name]?.[2];
    return this.all(name)?.subarray(row * width, (row + 1) * width);
  }

  /** Every channel, by name. */
  columns() {
    return Object.fromEntries(Object.keys(this.layout).map((name) => [name, this.all(name)]));
  }

  /** An object for each row of one-column channels. */
  records() {
    const columns = Object.entries(this.columns());
    const record = (_, i) => Object.fromEntries(columns.map(([name, values]) => [name, values[i]]));
    return Array.from(columns[0][1], record);
  }

  decode(name) {
    const [offset, rows, width, nBytes, step, smooth] = this.layout[name];
    const values = new Float64Array(rows * width);
    const previous = new Int32Array(width);
    for (let i = 0; i < values.length; i++) {
      let code = 0;
      for (let b = 0; b < nBytes; b++)
        code |= this.bytes[offset + b * values.length + i] << (8 * b);
      const steps = code ? (((code - 1) >>> 1) ^ -((code - 1) & 1)) + previous[i % width] : 0;
      if (smooth) previous[i % width] = steps;
      values[i] = code ? steps * step : NaN;
    }
    return values;
  }
}

/** One individual at one moment. */
class Body {
  constructor(table, row) {
    this.table = table;
    this.row = row;
    this.who = table.all("who")[row];
  }

  get(layer, name) {
    return this.table.row(`${layer.index}.${name}`, this.row);
  }

  /** A keypoint's coordinates, or with `isOld` those before repair, kept only where they differ. */
  place(layer, k, isOld) {
    const own = (name) => this.get(layer, name).subarray(k * layer.dims, (k + 1) * layer.dims);
    const differs = isOld && (this.cause(layer, k) || !Number.isNaN(own("oldPoints")[0]));
    return own(differs ? "oldPoints" : "points");
  }

  /** Whether a keypoint is absent or under the confidence floor. */
  isMissing(layer, k, isOld) {
    return this.get(layer, isOld ? "oldMissing" : "missing")[k] > 0;
  }

  /** NaN if the file gives none. */
  confidence(layer, k, isOld) {
    const log = this.get(layer, isOld ? "oldLogConfidence" : "logConfidence")?.[k];
    return log < -27 ? 0 : Math.exp(log);
  }

  /** Why a keypoint was repaired, or undefined if it was not. */
  cause(layer, k) {
    return layer.reasons?.[this.get(layer, "cause")[k] - 1];
  }
}

const STILL_SECONDS = 0.5; // that each still is shown for
const LONGEST_PAUSE = 2; // seconds that a stretch with nobody in it takes up, at most

/**
 * `marks` has a value for each moment, and `runs` the stretches of each kind, in order.
 * `axis` places the moments by their true time, in units of `period`, the usual step in seconds.
 */
class Recording {
  static async open() {
    const open = async ([name, packed]) => [name, await Table.open(packed)];
    const tables = await Promise.all(Object.entries(stored("tables")).map(open));
    return new Recording(stored("about"), Object.fromEntries(tables));
  }

  constructor(about, { moments, ...runs }) {
    Object.assign(this, about, { marks: moments.columns(), blocks: new Map() });
    this.length = this.marks.frame.length;
    const events = this.tracks.flatMap(({ who, events }) =>
      events.map(([start, kind, side, measures]) => ({ who, start, kind, side, measures })),
    );
    this.runs = { doubts: [], events };
    for (const [name, table] of Object.entries(runs)) this.runs[name] = table.records();
    for (const own of Object.values(this.runs))
      own.sort((a, b) => a.start - b.start || a.who - b.who);
    this.layers.forEach((layer, index) => {
      const has = Object.fromEntries(layer.channels.map((name) => [name, true]));
      const title = layer.dims === 2 ? "2D keypoints" : "3D pose";
      Object.assign(layer, { index, has, title });
    });
    const { seconds, clip } = this.marks;
    const isNext = (m) => this.isVideo && clip[m] === clip[m - 1] && seconds[m] > seconds[m - 1];
    const steps = seconds.map((now, m) => (isNext(m) ? now - seconds[m - 1] : NaN));
    const known = steps.filter((step) => step > 0).sort();
    this.period = known[known.length >> 1] ?? STILL_SECONDS;
    this.duration = known.reduce((sum, step) => sum + step, (clip.at(-1) + 1) * this.period);
    const longest = Math.max(LONGEST_PAUSE / this.period, 2);
    let position = -1;
    this.axis = steps.map((step) => (position += Math.min(step / this.period || 1, longest)));
    this.extent = [-0.5, position + 0.5];
  }

  /** Everybody at a moment, or null while their block is being unpacked. */
  bodies(moment) {
    const number = Math.floor(moment / this.block);
    if (!this.blocks.has(number)) this.load(number).catch(this.onerror);
    return this.blocks.get(number)?.[moment % this.block] ?? null;
  }

  /** One individual at a moment, if they are there. */
  body(moment, who) {
    return this.bodies(moment)?.find((body) => body.who === who);
  }

  /** The moment nearest to `moment` at which an individual is present. */
  nearestWith(who, moment) {
    const own = this.runs.presence.filter((run) => run.who === who);
    const moments = own.map(({ start, last }) => clamp(moment, start, last));
    return moments[nearest(moments, moment)] ?? moment;
  }

  async load(number) {
    this.blocks.set(number, null);
    const table = await Table.open(stored(`block-${number}`));
    const moments = [];
    table
      .all("moment")
      .forEach((moment, row) => (moments[moment] ??= []).push(new Body(table, row)));
    this.blocks.set(number, moments);
    this.onload();
  }

  /** Unpack a range of moments ahead of need, and forget what is far from it. */
  keep(start, stop) {
    const first = Math.floor(start / this.block);
    const last = Math.floor(Math.min(stop + this.block / 2, this.length - 1) / this.block);
    for (let number = first; number <= last; number++) this.bodies(number * this.block);
    for (const [number, block] of this.blocks) {
      if (block && (number < first - 2 || number > last + 2)) this.blocks.delete(number);
    }
  }

  /** One individual's events from the moment `start` until `stop`. */
  events(who, start, stop = start + 1) {
    const { events } = this.runs;
    const ends = [start, stop].map((end) =>
      firstWhere(events.length, (i) => events[i].start >= end),
    );
    return events.slice(...ends).filter((event) => event.who === who);
  }

  /** The first moment within a range of the axis, and the one after the last. */
  between(range) {
    return range.map((end) => firstWhere(this.length, (m) => this.axis[m] >= end));
  }

  /** Whether a body seen at two moments moves on from one to the other, with no long absence. */
  isContinuous(earlier, later) {
    const { seconds, clip } = this.marks;
    const isNear = seconds[later] - seconds[earlier] <= Math.max(0.25, 1.5 * this.period);
    return this.isVideo && clip[earlier] === clip[later] && isNear;
  }

  /** The moment with the nearest frame number, in the same clip as `near`. */
  momentOf(frame, near) {
    const { clip, frame: frames } = this.marks;
    const [first, stop] = [0, 1].map((d) =>
      firstWhere(this.length, (m) => clip[m] >= clip[near] + d),
    );
    return first + nearest(frames.subarray(first, stop), frame);
  }
}

const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

/** The first index below `length` that passes a test which later ones pass too; else `length`. */
function firstWhere(length, test) {
  let [low, high] = [0, length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (test(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** The index of the nearest of some rising values. */
function nearest(values, wanted) {
  const after = firstWhere(values.length - 1, (i) => values[i] >= wanted);
  return after && wanted - values[after - 1] < values[after] - wanted ? after - 1 : after;
}
