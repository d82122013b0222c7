"""Starting points for the annealing, and the neighbours that it tries first.

scikit-learn takes a second to load, so it is loaded only when there are videos.
"""

import numpy as np

from evenwire_clustering.core.arrays import Floats, Indices, Integers
from evenwire_clustering.search import native
from evenwire_clustering.search.native import Matrix

# Ward linkage without a neighbour graph takes memory in the square of the count.
_MAX_DENSE_WARD = 4000


def features(matrix: Matrix) -> Floats:
    """Place each video by its length and its rate.

    Overhead is a ratio, and a ratio in either one costs the same, so both are logarithms.
    """
    rates = np.maximum(matrix.sizes.sum(axis=1), 1) / matrix.lengths
    return np.log(np.column_stack([matrix.lengths, rates]))


def nearest(matrix: Matrix, count: int) -> Indices:
    """List the `count` most similar videos of each."""
    from sklearn.neighbors import NearestNeighbors

    index = NearestNeighbors(n_neighbors=min(count, len(matrix) - 1), algorithm="kd_tree")
    found = index.fit(features(matrix)).kneighbors(return_distance=False)
    return np.ascontiguousarray(found, np.int32)


def similar_together(matrix: Matrix) -> Integers:
    """Order the videos so that similar ones are near each other."""
    return _ward_order(features(matrix))


def seed_labels(matrix: Matrix) -> list[Indices]:
    """Cut several orders, each of which keeps similar videos together, into clusters.

    Annealing keeps the number of clusters, and the cheapest cuts make fewer than it can use. So
    the seeds also span the numbers from theirs up to the most that fit.
    """
    points = features(matrix)
    orders = [_ward_order(points * (stretch, 1)) for stretch in (1, 0.5, 2)]
    orders.append(np.argsort(points.sum(axis=1), kind="stable"))
    orders.append(np.lexsort((points[:, 1], points[:, 0])))
    seeds = [native.cut(matrix, order) for order in orders]
    counts = np.linspace(seeds[0].max() + 1, len(matrix) // matrix.min_size, 4).round()
    return seeds + [_cut_evenly(orders[0], int(count)) for count in np.unique(counts)]


def _cut_evenly(order: Integers, clusters: int) -> Indices:
    labels = np.empty(len(order), np.int32)
    labels[order] = np.arange(len(order)) * clusters // len(order)
    return labels


def _ward_order(points: Floats) -> Integers:
    """List the leaves of Ward's tree, the branch of smaller videos first at each fork."""
    from sklearn.cluster import ward_tree

    count = len(points)
    if count > _MAX_DENSE_WARD:
        halves = np.array_split(np.argsort(points[:, points.std(axis=0).argmax()], stable=True), 2)
        return np.concatenate([half[_ward_order(points[half])] for half in halves])
    children = ward_tree(points)[0].tolist()
    log_bytes = points.sum(axis=1).tolist()
    for pair in children:
        log_bytes.append((log_bytes[pair[0]] + log_bytes[pair[1]]) / 2)
    order, pending = [], [2 * count - 2]
    while pending:
        node = pending.pop()
        if node < count:
            order.append(node)
        else:
            pending += sorted(children[node - count], key=log_bytes.__getitem__, reverse=True)
    return np.array(order, np.int64)
