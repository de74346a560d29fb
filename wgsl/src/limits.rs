//! How large and deep a module may be.
//!
//! naga and the drivers' compilers recurse over expressions, blocks and types, and inline every
//! call, so input past these limits would overflow a stack or compile for ever.

/// The most bytes of source text.
pub const SOURCE_BYTES: usize = 1 << 20;

/// The most declarations at module scope.
pub const DECLARATIONS: usize = 4096;

/// The most tokens in the body of a function or a struct. naga's time grows with the square of this.
pub const BODY_TOKENS: usize = 1 << 17;

/// The most elements in all constant arrays and structs, counted once for each use.
pub const EXPANDED_ELEMENTS: u64 = 1 << 21;

/// The longest chain of operations that feed each other, also through `let`s.
pub const EXPRESSION_DEPTH: u32 = 1024;

/// The deepest nesting of blocks, where each `else if` counts as one more level.
///
/// Metal's compiler stops at 256, and adapting a kernel adds a few.
pub const BLOCK_DEPTH: u32 = 200;

/// The longest chain of calls.
pub const CALL_DEPTH: u32 = 64;

/// The most expressions and statements in a function once its calls are inlined.
pub const INLINED_OPERATIONS: u64 = 1 << 18;

/// The deepest nesting of arrays and structs.
pub const TYPE_DEPTH: u32 = 32;

/// The most bytes in a value, and in the `function` and `private` variables of an invocation.
pub const INVOCATION_BYTES: u64 = 32 << 10;

/// The most bytes in a value argument.
pub const VALUE_BYTES: u64 = 64 << 10;

/// The most bytes in the variable of a reduction.
pub const REDUCTION_BYTES: u32 = 256;

/// The most dispatches that one launch may be split into.
pub const DISPATCHES: usize = 1 << 18;
