"""Random minibatches without a sort."""

import jax
import jax.numpy as jnp
from jax import Array

_ROUNDS = 8


def permutations(key: Array, count: int, size: int) -> Array:
    """`count` independent random permutations of `range(size)`, int32 `[count, size]`.

    `jax.random.permutation` sorts, which is slow to compile and to run. This is a Feistel network
    on a rows × columns grid: each round rotates every row, then every column, by its own random
    offset, so the result is a bijection whatever the offsets are.
    """
    rows = max(divisor for divisor in range(1, int(size**0.5) + 1) if size % divisor == 0)
    columns = size // rows
    if rows < 4:  # Too thin a grid to mix.
        return jax.vmap(lambda key: jax.random.permutation(key, size))(jax.random.split(key, count))

    def rotate(grid: tuple[Array, Array], offsets: Array) -> tuple[tuple[Array, Array], None]:
        row, column = grid
        column = (column + _hash(row, offsets[0])) % columns
        row = (row + _hash(column, offsets[1])) % rows
        return (row, column), None

    index = jnp.broadcast_to(jnp.arange(size, dtype=jnp.uint32), (count, size))
    offsets = jax.random.bits(key, (_ROUNDS // 2, 2, count, 1), jnp.uint32)
    (row, column), _ = jax.lax.scan(rotate, (index // columns, index % columns), offsets)
    return (row * columns + column).astype(jnp.int32)


def _hash(value: Array, salt: Array) -> Array:
    """31 well-mixed bits, by the finaliser of MurmurHash3."""
    bits = value ^ salt
    bits = (bits ^ (bits >> 16)) * jnp.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13)) * jnp.uint32(0xC2B2AE35)
    return (bits ^ (bits >> 16)) >> 1
