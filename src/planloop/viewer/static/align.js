// Pairs the steps of two runs, by their longest common subsequence.

const MAX_CELLS = 25_000_000;

/** Rows of `[left, right]`, where a step that the other run lacks has null beside it. */
export function align(left, right) {
  if (left.length * right.length > MAX_CELLS) {
    const length = Math.max(left.length, right.length);
    return Array.from({ length }, (_, index) => [left[index] ?? null, right[index] ?? null]);
  }
  const numbers = new Map();
  const number = ({ key }) => numbers.get(key) ?? numbers.set(key, numbers.size).get(key);
  const [a, b] = [left.map(number), right.map(number)];
  const width = b.length + 1;
  const common = new Uint16Array((a.length + 1) * width);
  for (let i = a.length - 1; i >= 0; i--) {
    for (let j = b.length - 1; j >= 0; j--) {
      const at = i * width + j;
      common[at] =
        a[i] === b[j] ? common[at + width + 1] + 1 : Math.max(common[at + width], common[at + 1]);
    }
  }
  const rows = [];
  let [i, j] = [0, 0];
  while (i < a.length || j < b.length) {
    const at = i * width + j;
    const both = i < a.length && j < b.length;
    const unlike = both && left[i].kind === right[j].kind && common[at + width + 1] === common[at];
    if (a[i] === b[j] || unlike) rows.push([left[i++], right[j++]]);
    else if (both ? common[at + width] >= common[at + 1] : i < a.length)
      rows.push([left[i++], null]);
    else rows.push([null, right[j++]]);
  }
  return rows;
}
