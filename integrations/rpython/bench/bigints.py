"""Digits of pi, factorials and a modular power, with `rbigint`."""

from rpython.rlib.rbigint import rbigint


def pi_digits(count):
    one, ten = rbigint.fromint(1), rbigint.fromint(10)
    numerator, accumulator, denominator = one, rbigint.fromint(0), one
    digits = []
    k = 0
    while len(digits) < count:
        k += 1
        odd = rbigint.fromint(2 * k + 1)
        accumulator = accumulator.add(numerator.lshift(1)).mul(odd)
        denominator = denominator.mul(odd)
        numerator = numerator.mul(rbigint.fromint(k))
        if numerator.gt(accumulator):
            continue
        digit = numerator.int_mul(3).add(accumulator).floordiv(denominator)
        if digit.eq(numerator.int_mul(4).add(accumulator).floordiv(denominator)):
            digits.append(digit.str())
            accumulator = accumulator.sub(denominator.mul(digit)).mul(ten)
            numerator = numerator.mul(ten)
    return "".join(digits)


def factorial(n):
    product = rbigint.fromint(1)
    for i in range(2, n + 1):
        product = product.mul(rbigint.fromint(i))
    return product


def collatz_steps(n):
    one, steps = rbigint.fromint(1), 0
    while n.ne(one):
        n = n.int_mul(3).add(one) if n.and_(one).tobool() else n.rshift(1)
        steps += 1
    return steps


def main(argv):
    n = int(argv[1])
    print(pi_digits(n))
    big = factorial(n)
    print(big.str())
    print(rbigint.fromint(3).pow(big, rbigint.fromint(1).lshift(127).int_sub(1)).hex())
    print(collatz_steps(rbigint.fromint(7).pow(rbigint.fromint(n))))
    return 0


def target(driver, args):
    return main
