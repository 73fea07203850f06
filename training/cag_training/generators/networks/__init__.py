"""The torch networks: generators, which are exported, and the discriminators that train them."""
