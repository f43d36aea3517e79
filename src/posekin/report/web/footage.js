// What goes behind the 2D points: the pictures in the page, or a video that the reader opens.

const PICTURES_AHEAD = 8;

class Footage {
  constructor(recording, onchange) {
    this.recording = recording;
    this.onchange = onchange;
    this.decoded = new Map();
    this.last = null;
    this.video = null;
  }

  /** The picture for a moment: `{image, size, moment}`, perhaps of a nearby moment, or null. */
  at(moment) {
    const { pictures, isVideo } = this.recording;
    if (this.video?.readyState >= 2) {
      const { videoWidth, videoHeight } = this.video;
      this.last = { image: this.video, size: [videoWidth, videoHeight], moment };
    } else if (!this.video && pictures.length) {
      const index = nearest(pictures, moment);
      if (!isVideo && pictures[index] !== moment) return null;
      const wanted = pictures.slice(Math.max(index - 1, 0), index + PICTURES_AHEAD);
      for (const each of wanted) if (!this.decoded.has(each)) this.decode(each);
      for (const each of this.decoded.keys()) if (!wanted.includes(each)) this.decoded.delete(each);
      this.last = this.decoded.get(pictures[index]) ?? this.last;
    }
    return this.last;
  }

  async decode(moment) {
    this.decoded.set(moment, null);
    const { size, jpeg } = stored(`picture-${moment}`);
    const image = await createImageBitmap(new Blob([bytesOf(jpeg)], { type: "image/jpeg" }));
    if (this.decoded.has(moment)) this.decoded.set(moment, { image, size, moment });
    this.onchange();
  }

  /** Ask for a video file. It is read from the reader's disk, and goes nowhere. */
  choose() {
    const onchange = ({ target }) => {
      const video = make("video", { src: URL.createObjectURL(target.files[0]), muted: true });
      video.onloadeddata = () => {
        this.video = video;
        this.onchange();
      };
      video.onseeked = this.onchange;
      video.onerror = () => alert("This browser cannot play that video. Convert it to H.264.");
    };
    make("input", { type: "file", accept: "video/*", onchange }).click();
  }

  /** Keep an opened video at `seconds`, running at `speed`, which is 0 for a pause. */
  follow(seconds, speed) {
    const { video } = this;
    if (!video || video.seeking) return;
    const halfFrame = 0.5 / (this.recording.fps ?? 1 / this.recording.period);
    const lag = seconds + halfFrame - video.currentTime;
    if (speed) video.playbackRate = clamp(speed * (1 + 2 * lag), 0.0625, 16);
    if (speed && video.paused && seconds < video.duration) video.play().catch(() => {});
    if (!speed) video.pause();
    const isAtEnd = lag > 0 && video.currentTime >= video.duration;
    if (Math.abs(lag) > (speed ? 0.4 * Math.max(speed, 1) : halfFrame / 2) && !isAtEnd) {
      video.currentTime = seconds + halfFrame;
    }
  }
}
