"""What goes with what."""

import fivefold as ff

baskets = [
    ["bread", "milk"],
    ["bread", "nappies", "beer", "eggs"],
    ["milk", "nappies", "beer", "cola"],
    ["bread", "milk", "nappies", "beer"],
    ["bread", "milk", "nappies", "cola"],
]
itemsets = ff.frequent_itemsets(baskets, min_support=0.6)
for left, right, support, confidence, lift, _ in ff.association_rules(itemsets, min_confidence=0.75).rows():
    print(f"{left} -> {right}: support {support:.0%}, confidence {confidence:.0%}, lift {lift:.2f}")

print("to go with beer:", ff.AssociationRules(min_support=0.6).fit(baskets).predict([["beer"]])[0])
