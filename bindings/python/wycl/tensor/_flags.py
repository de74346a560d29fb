"""The attribute `flags` of an array."""

_KEYS = {"C": "c_contiguous", "F": "f_contiguous", "W": "writable", "WRITEABLE": "writable"}


class Flags:
    """How an array is laid out. It also takes NumPy's keys: `flags["C"]`, `flags["WRITABLE"]`."""

    def __init__(self, c_contiguous: bool, f_contiguous: bool, writable: bool) -> None:
        self.__dict__.update(
            c_contiguous=c_contiguous,
            f_contiguous=f_contiguous,
            writable=writable,
            contiguous=c_contiguous or f_contiguous,
            forc=c_contiguous or f_contiguous,
            fc=c_contiguous and f_contiguous,
            fnc=f_contiguous and not c_contiguous,
        )

    c_contiguous: bool
    f_contiguous: bool
    writable: bool
    contiguous: bool
    forc: bool
    fc: bool
    fnc: bool

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("flags follow from the shape and strides, and cannot be set")

    def __getitem__(self, key: str) -> bool:
        return bool(self.__dict__[_KEYS.get(key, key.lower())])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Flags) and self.__dict__ == other.__dict__

    def __repr__(self) -> str:
        names = ("C_CONTIGUOUS", "F_CONTIGUOUS", "WRITABLE")
        return "\n".join(f"  {name} : {self[name]}" for name in names)
