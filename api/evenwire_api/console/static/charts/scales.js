// An axis's range of values: where each falls, from 0 to 1, and which get a tick.

/**
 * `finest` is the least distance between ticks: 1 for things that are counted.
 * @type {(low: number, high: number, format: Format, finest?: number) => Scale}
 */
export function linear(low, high, format, finest = 1) {
  const span = high - low || 1;
  return {
    format,
    share: (value) => (value - low) / span,
    ticks(most) {
      const step = Math.max(roundUp(span / most), finest);
      return multiples(step, Math.ceil(low / step), Math.floor((low + span) / step));
    },
  };
}

/**
 * A value under `low`, such as zero, is drawn at `low`.
 * @type {(low: number, high: number, format: Format, base?: number) => Scale}
 */
export function logarithmic(low, high, format, base = 10) {
  /** @type {Numeric} */
  const power = (value) => Math.log(Math.max(value, low)) / Math.log(base);
  const span = power(high) - power(low) || 1;
  /** @type {(value: number) => boolean} */
  const within = (value) => value >= low * 0.999 && value <= high * 1.001;
  return {
    format,
    share: (value) => (power(value) - power(low)) / span,
    ticks(most) {
      const powers = multiples(1, Math.floor(power(low)), Math.ceil(power(high)));
      const leads = base === 10 && span * 3 <= most ? [1, 2, 5] : [1];
      const round = powers.flatMap((each) => leads.map((lead) => lead * base ** each));
      const shown = round.filter(within);
      return shown.length < 2 ? [...new Set([low, high])] : thinned(shown, most);
    },
  };
}

/**
 * One slot for each of `labels`. A value is a position, and falls in the middle of its slot.
 * @type {(labels: string[]) => Scale}
 */
export function slots(labels) {
  return {
    format: (at) => labels[at],
    share: (at) => (at + 0.5) / labels.length,
    ticks: (most) => thinned([...labels.keys()].reverse(), most),
  };
}

/**
 * The next of 1, 2, 5, 10, 20 and so on.
 * @type {Numeric}
 */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return ([1, 2, 5].find((lead) => lead * power >= value) ?? 10) * power;
}

/** @type {(step: number, first: number, last: number) => number[]} */
function multiples(step, first, last) {
  return Array.from({ length: last - first + 1 }, (_, at) => (first + at) * step);
}

/** @type {(values: number[], most: number) => number[]} */
function thinned(values, most) {
  const every = Math.ceil(values.length / most);
  return values.filter((_, at) => at % every === 0);
}
