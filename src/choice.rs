//! Enums whose variants have names on the command line.

/// A name that is none of the choices.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown {what} `{given}`; choose from {known}")]
pub struct UnknownName {
    what: &'static str,
    given: String,
    known: String,
}

/// The one of `all` whose name is `given`, in either case. `what` says what they are.
pub(crate) fn choose<T: Copy>(
    what: &'static str,
    all: &[T],
    name: fn(T) -> &'static str,
    given: &str,
) -> Result<T, UnknownName> {
    all.iter().copied().find(|&choice| name(choice).eq_ignore_ascii_case(given)).ok_or_else(|| {
        let known: Vec<&str> = all.iter().copied().map(name).collect();
        UnknownName { what, given: given.to_owned(), known: known.join(", ") }
    })
}

/// Declares enums with `ALL`, `name`, `FromStr` and `Display`. A last variant after `..` holds a
/// name of the user's.
macro_rules! choices {
    ($($(#[$meta:meta])* $ty:ident $what:literal {
        $($(#[$doc:meta])* $variant:ident $name:literal,)*
        $(.. $(#[$own_doc:meta])* $own:ident,)?
    })*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $(#[$meta])*
        #[non_exhaustive]
        pub enum $ty {
            $($(#[$doc])* $variant,)*
            $($(#[$own_doc])* $own(&'static str),)?
        }

        impl $ty {
            /// Every choice that is built in.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its name on the command line.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                    $(Self::$own(name) => name,)?
                }
            }
        }

        impl std::str::FromStr for $ty {
            type Err = $crate::choice::UnknownName;

            fn from_str(given: &str) -> Result<Self, Self::Err> {
                $crate::choice::choose($what, Self::ALL, Self::name, given)
            }
        }

        impl std::fmt::Display for $ty {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.name())
            }
        }
    )*};
}

pub(crate) use choices;
