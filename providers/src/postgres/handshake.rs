//! Failures to connect for which the driver's own words mislead, or show a part of the password.

use sentinel_domain::Failure;

pub(super) struct Obstacle {
    /// How the driver says it.
    sign: &'static str,
    pub what: &'static str,
    pub fix: &'static str,
}

const OBSTACLES: &[Obstacle] = &[
    Obstacle {
        sign: "UnsupportedCertVersion",
        what: "has an X.509 version 1 certificate, which SENTINEL cannot use even unchecked",
        fix: "issue the server's certificate again with a subjectAltName, which makes it version 3",
    },
    Obstacle {
        sign: "CaUsedAsEndEntity",
        what: "presents a CA's certificate as its own, which SENTINEL cannot verify",
        fix: "give the server a certificate with CA:FALSE and a subjectAltName, and name its issuer in sslrootcert",
    },
    Obstacle {
        sign: "saslprep password",
        what: "asks for SCRAM, and the password has a character that SASLprep forbids",
        fix: "give the role a password of printable ASCII characters",
    },
    Obstacle {
        sign: "saslprep username",
        what: "asks for SCRAM, and the role's name has a character that SASLprep forbids",
        fix: "use a role whose name is of printable ASCII characters",
    },
];

impl Obstacle {
    pub fn behind(error: &sqlx::Error) -> Option<&'static Self> {
        let said = error.to_string();
        OBSTACLES.iter().find(|it| said.contains(it.sign))
    }

    pub fn told_by(failure: &Failure) -> Option<&'static Self> {
        OBSTACLES.iter().find(|it| failure.message.ends_with(it.what))
    }
}
