def shipping_fee(total, member=False):
    if total < 0:
        raise ValueError("the total is negative")
    return 0 if total > 100 else 10
