from pricing import shipping_fee

for member in (False, True):
    try:
        shipping_fee(-5, member)
    except ValueError:
        continue
    raise AssertionError(f"a negative total was accepted (member={member})")
print("2 passed")
