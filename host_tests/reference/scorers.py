"""Trees and networks over a dict of features."""


def score(scorer, features):
    if scorer.network:
        inputs = [features[name] for name in scorer.network.inputs]
        return activate(scorer.network.output, [activate(unit, inputs) for unit in scorer.network.hidden])
    return sum(leaf(tree, features) for tree in scorer.trees) // len(scorer.trees)


def leaf(node, features):
    while not isinstance(node, int):
        node = node.then if features[node.feature] <= node.at_most else node.otherwise
    return node


def activate(unit, inputs):
    total = unit.bias + sum(weight * value for weight, value in zip(unit.weights, inputs, strict=True))
    return min(max(total >> unit.shift, 0), 255)
