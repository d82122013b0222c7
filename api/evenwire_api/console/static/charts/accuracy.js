// How often each classifier named the object, against chance.

import { percent } from "../lib/format.js";
import { box, chart, line, text } from "./frame.js";
import { linear } from "./scales.js";

const ROW = 34;

/** @type {(attack: Rest.Attack) => Child} */
export function accuracyChart({ accuracies, chance, leaks }) {
  const scores = accuracies.map((each) => `${each.classifier}: ${percent(each.accuracy)}`);
  const axes = {
    label: `Accuracy. ${scores.join(", ")}`,
    height: 72 + ROW * accuracies.length,
    x: linear(0, 1, percent, 0.25),
    xTitle: `The upright mark is chance, ${percent(chance)}`,
    yTitle: "Named correctly, with 95% intervals",
  };
  return chart(axes, ({ x, top }) =>
    accuracies.map(({ accuracy, low, high }, at) => {
      const middle = top + at * ROW + 22;
      return [
        text(x(0), middle - 10, scores[at], "start", "strong"),
        box(leaks ? "leak" : "first", x(0), x(accuracy), middle - 6, middle + 6),
        line("interval", x(low), middle, x(high), middle),
        line("chance", x(chance), middle - 8, x(chance), middle + 10),
      ];
    }),
  );
}
