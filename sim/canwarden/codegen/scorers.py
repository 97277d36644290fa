"""A learned scorer as the C function `cw_score`."""

from canwarden.model import FEATURES, Network, Scorer, Split, Tree


def score_function(scorer: Scorer) -> str:
    if scorer.network:
        body = _network_lines(scorer.network)
    elif scorer.trees:
        trees = [f"    sum += {_tree_expression(tree, depth=2)};" for tree in scorer.trees]
        body = ["    uint32_t sum = 0U;", *trees, f"    return sum / {len(trees)}U;"]
    else:
        body = ["    return 0U;"]
    heading = "uint32_t cw_score(CW_UNUSED const uint8_t features[CW_FEATURE_COUNT]) {"
    return "\n".join([heading, *body, "}\n"])


def _tree_expression(node: Tree, depth: int) -> str:
    if not isinstance(node, Split):
        return f"{node}U"
    indent = "\n" + "    " * depth
    then, otherwise = (_tree_expression(branch, depth + 1) for branch in (node.then, node.otherwise))
    test = f"cw_at_most(features[CW_FEATURE_{node.feature.upper()}], {node.at_most}U)"
    return f"{test}{indent}? {then}{indent}: {otherwise}"


def _network_lines(network: Network) -> list[str]:
    lines = [f"    int32_t sum = {network.output.bias};"]
    for index, (unit, gain) in enumerate(zip(network.hidden, network.output.weights, strict=True)):
        by_name = dict(zip(network.inputs, unit.weights, strict=True))
        weights = ", ".join(str(by_name.get(feature, 0)) for feature in FEATURES)
        lines += [
            f"    static const int8_t weights_{index}[CW_FEATURE_COUNT] = {{{weights}}};",
            f"    sum += {gain} * cw_hidden_unit(features, weights_{index}, {unit.bias}, {unit.shift}U);",
        ]
    return [*lines, f"    return (uint32_t)cw_activate(sum, {network.output.shift}U);"]
