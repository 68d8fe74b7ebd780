// Turns a profile into the trees that a flame graph draws. A frame's children are worked out only
// when it is wide enough to show them, so no view costs more than a pass over the profile.

/** @typedef {import("./source.js").Json} Json */

/**
 * @typedef {object} Frame
 * @property {number} name a position among the profile's functions
 * @property {number} total
 * @property {number} before in a comparison
 * @property {Frame | null} parent
 * @property {number[]} nodes the profile's that it stands for
 * @property {number[] | null} origins going up to callers: the node at which each of `nodes` began
 * @property {Frame[]} [children]
 */

/** A profile's links, which no filter changes. */
export class Shape {
  /** @param {Json} profile */
  constructor(profile) {
    const count = profile.nodes.function.length;
    this.profile = profile;
    /** @type {string[]} */
    this.names = profile.functions.name;
    /** @type {number[]} */
    this.functions = profile.nodes.function;
    this.parents = new Int32Array(count);
    this.firstChildren = new Int32Array(count);
    this.nextSiblings = new Int32Array(count);
    for (let node = count - 1; node > 0; node--) {
      const parent = (this.parents[node] = node - profile.nodes.parent_distance[node]);
      this.nextSiblings[node] = this.firstChildren[parent];
      this.firstChildren[parent] = node;
    }
  }

  /** @param {Float64Array} selves */
  totalsOf(selves) {
    const totals = selves.slice();
    for (let node = totals.length - 1; node > 0; node--) totals[this.parents[node]] += totals[node];
    return totals;
  }

  /**
   * The nodes of the chosen functions that no such node calls, so that recursion counts once.
   * @param {(name: number) => boolean} isChosen
   */
  outermost(isChosen) {
    const isInside = new Uint8Array(this.parents.length);
    const nodes = [];
    for (let node = 1; node < isInside.length; node++) {
      isInside[node] = isInside[this.parents[node]];
      if (!isInside[node] && isChosen(this.functions[node])) {
        isInside[node] = 1;
        nodes.push(node);
      }
    }
    return nodes;
  }
}

/**
 * The share of a row's weight that lies in a range of buckets.
 * @param {Json} rows
 * @param {number} row
 * @param {number} first
 * @param {number} end
 */
function shareInside(rows, row, first, end) {
  const start = rows.first_bucket[row];
  const length = rows.more_buckets[row] + 1;
  return Math.max(0, Math.min(start + length, end) - Math.max(start, first)) / length;
}

/** A profile's weights under one choice of threads and time. */
export class Weighed {
  /**
   * @param {Shape} shape
   * @param {boolean[] | null} threads which to count, by position
   * @param {import("./source.js").Range | null} range is widened to whole buckets
   */
  constructor(shape, threads, range) {
    const { weights: rows, bucket_ns: bucketNs, from_ns: fromNs } = shape.profile;
    const buckets = range && bucketNs && [Math.floor((range[0] - fromNs) / bucketNs), Math.ceil((range[1] - fromNs) / bucketNs)];
    this.shape = shape;
    this.selves = new Float64Array(shape.parents.length);
    this.selvesBefore = new Float64Array(shape.parents.length);
    for (let row = 0; row < rows.node.length; row++) {
      if (threads && !threads[rows.thread[row]]) continue;
      this.selves[rows.node[row]] += rows.weight[row] * (buckets ? shareInside(rows, row, buckets[0], buckets[1]) : 1);
      if (rows.before) this.selvesBefore[rows.node[row]] += rows.before[row];
    }
    this.totals = shape.totalsOf(this.selves);
    this.totalsBefore = rows.before ? shape.totalsOf(this.selvesBefore) : this.selvesBefore;
  }

  /** @param {number[]} nodes */
  sumOf(nodes) {
    return nodes.reduce((sum, node) => sum + this.totals[node], 0);
  }
}

/** One way of looking at a Weighed profile. */
export class Tree {
  /**
   * @param {Weighed} weighed
   * @param {boolean} goesUp its children are callers
   * @param {number} focus the function at its root, or -1 for all
   */
  constructor(weighed, goesUp, focus) {
    const { shape } = weighed;
    const isInverted = goesUp && focus < 0;
    this.shape = shape;
    this.isInverted = isInverted;
    this.weights = isInverted ? weighed.selves : weighed.totals;
    this.weightsBefore = isInverted ? weighed.selvesBefore : weighed.totalsBefore;
    let nodes = focus < 0 ? [0] : shape.outermost((name) => name === focus);
    if (isInverted) {
      nodes = [];
      for (let node = 1; node < shape.parents.length; node++) if (this.weights[node] || this.weightsBefore[node]) nodes.push(node);
    }
    /** @type {Frame} */
    this.root = {
      name: focus < 0 ? shape.functions[0] : focus,
      total: nodes.reduce((sum, node) => sum + this.weights[node], 0),
      before: nodes.reduce((sum, node) => sum + this.weightsBefore[node], 0),
      parent: null,
      nodes,
      origins: goesUp ? nodes : null,
    };
  }

  /**
   * Calls `add` with each node that is one step on from the frame's, and the node that weighs it.
   * @param {Frame} frame
   * @param {(node: number, origin: number) => void} add
   */
  step(frame, add) {
    const { parents, firstChildren, nextSiblings } = this.shape;
    frame.nodes.forEach((node, i) => {
      if (!frame.origins) {
        for (let child = firstChildren[node]; child; child = nextSiblings[child]) add(child, child);
        return;
      }
      const next = this.isInverted && !frame.parent ? node : parents[node];
      if (next) add(next, frame.origins[i]);
    });
  }

  /**
   * Callees in order of name, so that two graphs can be compared; callers heaviest first.
   * @param {Frame} frame
   */
  childrenOf(frame) {
    if (frame.children) return frame.children;
    /** @type {Map<number, Frame>} */
    const byName = new Map();
    this.step(frame, (node, origin) => {
      if (!this.weights[origin] && !this.weightsBefore[origin]) return;
      const name = this.shape.functions[node];
      let child = byName.get(name);
      if (!child) byName.set(name, (child = { name, total: 0, before: 0, parent: frame, nodes: [], origins: frame.origins && [] }));
      child.total += this.weights[origin];
      child.before += this.weightsBefore[origin];
      child.nodes.push(node);
      if (child.origins) child.origins.push(origin);
    });
    const { names } = this.shape;
    frame.children = [...byName.values()].filter((child) => child.total > 0)
      .sort(frame.origins ? (a, b) => b.total - a.total : (a, b) => (names[a.name] < names[b.name] ? -1 : 1));
    return frame.children;
  }

  /**
   * The frame that a path of names leads to, or the last on the way that exists.
   * @param {string[]} path
   */
  find(path) {
    let frame = this.root;
    for (const name of path) {
      const next = this.childrenOf(frame).find((child) => this.shape.names[child.name] === name);
      if (!next) break;
      frame = next;
    }
    return frame;
  }

  /** @param {Frame} frame */
  pathTo(frame) {
    const path = [];
    for (let at = frame; at.parent; at = at.parent) path.push(this.shape.names[at.name]);
    return path.reverse();
  }
}
