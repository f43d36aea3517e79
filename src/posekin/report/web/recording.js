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
  static async open(id) {
    const { layout, data } = stored(id);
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

  decode(name) {
    const [offset, rows, width, nBytes, step, smooth] = this.layout[name];
    const values = new Float64Array(rows * width);
    const previous = new Int32Array(width);
    for (let i = 0; i < values.length; i++) {
      let code = 0;
      for (let b = 0; b < nBytes; b++) code |= this.bytes[offset + b * values.length + i] << (8 * b);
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

  /** The points as they were before repair, which are stored only where they differ. */
  before(layer) {
    const [old, cause] = [this.get(layer, "before"), this.get(layer, "cause")];
    const isSame = (i) => Number.isNaN(old[i]) && !cause[Math.floor(i / layer.dims)];
    return this.get(layer, "points").map((value, i) => (isSame(i) ? value : old[i]));
  }
}

class Recording {
  static async open() {
    return new Recording(stored("about"), await Table.open("timeline"));
  }

  constructor(about, timeline) {
    Object.assign(this, about);
    this.layers.forEach((layer, index) => (layer.index = index));
    this.marks = Object.fromEntries(Object.keys(timeline.layout).map((k) => [k, timeline.all(k)]));
    this.blocks = new Map();
    this.onload = () => {};
  }

  /** Everybody at a moment, or null while their block is being unpacked. */
  bodies(moment) {
    const number = Math.floor(moment / this.block);
    if (!this.blocks.has(number)) this.load(number);
    return this.blocks.get(number)?.[moment % this.block] ?? null;
  }

  /** One individual at a moment. Stills have no identities, so there anybody will do. */
  body(moment, who) {
    const bodies = this.bodies(moment);
    return bodies?.find((body) => body.who === who) ?? (this.isVideo ? undefined : bodies?.[0]);
  }

  async load(number) {
    this.blocks.set(number, null);
    const table = await Table.open(`block-${number}`);
    const moments = [];
    table.all("moment").forEach((moment, row) => (moments[moment] ??= []).push(new Body(table, row)));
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

  /** The time of a moment within its clip, or NaN if unknown. */
  seconds(moment) {
    return this.marks.time?.[moment] ?? this.marks.frame[moment] / (this.fps ?? NaN);
  }

  /** The moment with the nearest frame number, in the same clip as `near`. */
  momentOf(frame, near) {
    const { clip, frame: frames } = this.marks;
    const [first, stop] = [0, 1].map((d) => firstWhere(this.length, (m) => clip[m] >= clip[near] + d));
    return first + nearest(frames.subarray(first, stop), frame);
  }
}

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
