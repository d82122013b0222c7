// The distribution of a corpus's sizes, and where its clusters lie.

import { bytes, compact, count, counted, exactBytes } from "../lib/format.js";
import { most } from "../lib/lists.js";
import { box, chart, legend, line } from "./frame.js";
import { linear, logarithmic } from "./scales.js";

/**
 * With `clusters`, each ceiling is a line. With too many for that, they get a histogram too.
 * @type {(bins: Rest.SizeBin[], clusters: Rest.Cluster[] | false, noun: string) => Child}
 */
export function sizesChart(bins, clusters, noun) {
  const x = logarithmic(Math.max(bins[0].from_bytes, 1), bins[bins.length - 1].to_bytes, bytes);
  /**
   * @type {(column: keyof Rest.SizeBin, title: string, xTitle: string, height: number,
   *   behind?: Cell<Area>) => Child}
   */
  const histogram = (column, title, xTitle, height, behind) => {
    const y = linear(0, 1.08 * most(bins, (bin) => bin[column]), compact);
    const label = `${title} by ${xTitle.toLowerCase()}`;
    return chart({ label, height, x, xTitle, y, yTitle: title }, (area) => [
      behind?.(area),
      bins.filter((bin) => bin[column] > 0).map((bin) => bar(area, bin, column)),
    ]);
  };
  if (!clusters) {
    return [
      histogram("objects", noun, "Size", 240),
      histogram("clusters", "Clusters", "Ceiling", 170),
    ];
  }
  return [
    histogram("objects", noun, "Size", 280, (area) => clusters.map((each) => ceiling(area, each))),
    legend([
      ["objects", noun],
      ["clusters", "A cluster's ceiling, to which its members are padded"],
    ]),
  ];
}

/** @type {(area: Area, bin: Rest.SizeBin, column: keyof Rest.SizeBin) => Child} */
function bar({ x, y, bottom }, bin, column) {
  const hint = `${exactBytes(bin.from_bytes)} to ${exactBytes(bin.to_bytes - 1)}: ${count(bin[column])}`;
  const left = x(bin.from_bytes);
  const right = Math.max(x(bin.to_bytes) - 1, left + 2);
  return box(column, left, right, Math.min(y(bin[column]), bottom - 1), bottom, hint);
}

/** @type {(area: Area, cluster: Rest.Cluster) => Child} */
function ceiling({ x, top, bottom }, { cluster, objects, ceiling_bytes }) {
  const at = x(ceiling_bytes);
  const hint = `Cluster ${cluster}: ${counted(objects, "member")}, ${exactBytes(ceiling_bytes)}`;
  return [
    line("ceiling clusters", at, top, at, bottom),
    box("clusters", at - 1, at + 1, top - 4, top + 6, hint),
  ];
}
