"""The public names of `wycl.torch` and `torch.wycl`. One may be added, but none may ever leave."""

import torch

import wycl.torch

RELEASED = {
    wycl.torch: "FallbackError FallbackWarning as_array as_torch",
    torch.wycl: """
        current_device device device_count get_amp_supported_dtype get_device get_device_name
        get_queue get_rng_state initial_seed is_available is_initialized manual_seed manual_seed_all
        max_memory_allocated memory_allocated memory_reserved set_rng_state synchronize
    """,
}


def test_the_public_names_are_those_that_were_released_and_have_docstrings():
    for module, names in RELEASED.items():
        assert sorted(module.__all__) == names.split()
        assert module.__doc__ and all(getattr(module, name).__doc__ for name in module.__all__)
