//! The one error type.

use std::fmt;
use std::sync::Arc;

use wycl_shaders::PlanError;
pub(crate) use wycl_thread::panic_text;

/// The result of a call to wycl.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The kind of an [`Error`]. Codes are stable; messages are not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorCode {
    /// An argument or the state of an object does not allow the call.
    Invalid,
    /// A launch range does not suit the kernel or the device.
    NdRange,
    /// The arguments of a launch do not match the kernel.
    KernelArgument,
    /// WGSL text does not compile.
    Build,
    /// The host or a device is out of memory.
    MemoryAllocation,
    /// The device lacks something that the call needs.
    FeatureNotSupported,
    /// The device lacks something that the kernel needs.
    KernelNotSupported,
    /// The driver, the system or wycl failed, or the checking mode found a fault in a kernel.
    Runtime,
    /// No device matches a selector.
    NoDevice,
    /// An index lies outside its array.
    OutOfRange,
    /// A call that does not wait would have had to.
    NotReady,
    /// A timed wait ran out.
    Timeout,
    /// The wait could never end, because it depends on the waiting thread.
    WouldDeadlock,
    /// A user event was dropped or failed by the host.
    Cancelled,
    /// A host task panicked or returned an error.
    HostTask,
    /// An earlier command failed; [`Error::cause`] says how.
    DependencyFailed,
    /// The driver lost the device.
    DeviceLost,
    /// The only copy of the data was on a lost device.
    DataLost,
    /// The object belongs to the parent of this forked process.
    Forked,
}

/// What is wrong with an `Invalid` argument, for languages that raise a class for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mistake {
    /// A value or a shape.
    Value,
    /// A dtype.
    Type,
    /// An integer that its dtype cannot hold.
    Overflow,
    /// An axis that the array lacks.
    Axis,
}

/// A failure, with a stable [`ErrorCode`] and a message that names the cause.
///
/// ```
/// let error = wycl::Kernel::new("fn oops(").unwrap_err();
/// assert_eq!(error.code(), wycl::ErrorCode::Build);
/// println!("{error}"); // has the line and the column
/// # Ok::<(), wycl::Error>(())
/// ```
#[derive(Clone, thiserror::Error)]
#[error(transparent)]
pub struct Error(Arc<Details>);

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
struct Details {
    code: ErrorCode,
    mistake: Mistake,
    message: String,
    #[source]
    cause: Option<Error>,
    others: Vec<Error>,
}

impl Error {
    pub(crate) fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self(Arc::new(Details {
            code,
            mistake: Mistake::Value,
            message: message.into(),
            cause: None,
            others: Vec::new(),
        }))
    }

    /// An `Invalid` error of a particular sort.
    pub(crate) fn mistaken(mistake: Mistake, message: String) -> Self {
        Self(Arc::new(Details {
            mistake,
            ..Arc::unwrap_or_clone(Self::new(ErrorCode::Invalid, message).0)
        }))
    }

    /// For [`ErrorCode::Invalid`], what was wrong.
    pub(crate) fn mistake(&self) -> Mistake {
        self.0.mistake
    }

    /// The error of whatever needed the work that failed with `self`.
    pub(crate) fn of_dependent(&self) -> Self {
        // Wrapping once keeps a long chain of skipped commands from growing a chain of causes.
        if self.code() == ErrorCode::DependencyFailed {
            return self.clone();
        }
        Self(Arc::new(Details {
            code: ErrorCode::DependencyFailed,
            mistake: Mistake::Value,
            message: format!("an earlier command failed: {self}"),
            cause: Some(self.clone()),
            others: Vec::new(),
        }))
    }

    /// This error, carrying the `others` that are delivered by the same call.
    pub(crate) fn with_others(self, others: Vec<Self>) -> Self {
        if others.is_empty() {
            return self;
        }
        Self(Arc::new(Details {
            others,
            ..Arc::unwrap_or_clone(self.0)
        }))
    }

    pub(crate) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// The kind of failure.
    pub fn code(&self) -> ErrorCode {
        self.0.code
    }

    /// For [`ErrorCode::DependencyFailed`], the failure that started it.
    pub fn cause(&self) -> Option<&Self> {
        self.0.cause.as_ref()
    }

    /// The further asynchronous errors that a queue delivered together with this one.
    pub fn others(&self) -> &[Self] {
        &self.0.others
    }
}

// `main` prints a returned error with `Debug`, so this reads as the message does.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.code())
    }
}

/// Makes an [`Error`] from the name of a code and a format string.
macro_rules! error {
    ($code:ident, $($message:tt)+) => {
        $crate::error::Error::new($crate::error::ErrorCode::$code, format!($($message)+))
    };
}

/// Returns an error unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $code:ident, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::error!($code, $($message)+));
        }
    };
}

/// Makes the `Invalid` [`Error`] for a wrong dtype from a format string.
macro_rules! type_error {
    ($($message:tt)+) => {
        $crate::error::Error::mistaken($crate::error::Mistake::Type, format!($($message)+))
    };
}

/// Makes the `Invalid` [`Error`] for an axis out of range from a format string.
macro_rules! axis_error {
    ($($message:tt)+) => {
        $crate::error::Error::mistaken($crate::error::Mistake::Axis, format!($($message)+))
    };
}

pub(crate) use {axis_error, ensure, error, type_error};

// These are functions, not `From` impls, to keep the helper crates out of the public API.

pub(crate) fn from_plan(error: PlanError) -> Error {
    let code = match error {
        PlanError::Internal(_) => ErrorCode::Runtime,
        _ => ErrorCode::FeatureNotSupported,
    };
    Error::new(code, error.to_string())
}

pub(crate) fn from_wgsl(error: wycl_wgsl::Error) -> Error {
    use wycl_wgsl::Error as Wgsl;
    match error {
        Wgsl::Build(shown) | Wgsl::BuildAt { shown, .. } => Error::new(ErrorCode::Build, shown),
        Wgsl::Invalid(message) => Error::new(ErrorCode::Invalid, message),
        Wgsl::NdRange(message) => Error::new(ErrorCode::NdRange, message),
        Wgsl::KernelArgument(message) => Error::new(ErrorCode::KernelArgument, message),
        Wgsl::KernelNotSupported(message) => Error::new(ErrorCode::KernelNotSupported, message),
        Wgsl::Plan(error) => from_plan(error),
    }
}
