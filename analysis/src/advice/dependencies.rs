//! Advice on failures between a client and a server, as their logs tell them.

use sentinel_domain::conclusion::CauseKind::{self, *};

use super::Texts;

pub fn texts(kind: CauseKind) -> Option<Texts> {
    Some(match kind {
        ClientCredentialsRejected => [
            "Give {} the credentials that its server accepts, and restart its pods.",
            "Rotate the credentials of {} with an overlap, and restart it when its Secret changes.",
            "A login with the very credentials that a pod of {} holds: it fails, while another client's succeeds.",
        ],
        ClientPermissionMissing => [
            "Grant the account of {} the permission that its error names.",
            "Keep the grants of {} in the same change as the code that needs them.",
            "The server's list of grants for the account of {}: the one in the error is absent.",
        ],
        ServerRejectsClients => [
            "Restore the accounts, grants and databases of {}, or correct the Secret that its clients share.",
            "Change the accounts of {} only once every client has the new ones.",
            "A login to {} with the credentials that last worked: it fails from anywhere.",
        ],
        DependencyAddressMismatch => [
            "Correct the host and port in the settings of {} to those of the Service that it means to call.",
            "Derive the addresses that {} calls from the names of Services, and check them at start-up.",
            "From a pod of {}, a connection to the logged address fails and one to the Service's own succeeds.",
        ],
        DependencyUnreachable => [
            "Check the address that {} calls, then any network policy on the way, then the server itself.",
            "Let {} start and retry without its dependency, and alert on that dependency itself.",
            "A connection to the same address from a pod of {} and from another pod: if both fail, it is the server.",
        ],
        ServerUnavailable => [
            "Check that {} listens at the address that its clients call, and restart it or fail over if not.",
            "Give {} a readiness check on the port that its clients use, and a standby.",
            "A connection to {} from a new pod: it fails as its clients' do.",
        ],
        ConnectionPoolExhausted => [
            "Restart the pods of {} one at a time, and raise the size of its pool if its server has room.",
            "Find what holds the connections of {}: turn on leak detection, and make no remote call inside a transaction.",
            "The pool's own counts in {}: every connection is in use while the server sees them idle.",
        ],
        DatabaseReadOnly => [
            "Make {} writable again or finish its failover, then have its clients reconnect.",
            "Have the clients of {} follow the primary, and alert when it takes no writes.",
            "The role and the read-only setting of {}, asked at the address that its clients use.",
        ],
        DiskFull => [
            "Free space on the volume of {}, or enlarge it.",
            "Bound what {} keeps on disk, and alert on the time until its volume is full.",
            "The free space and the free inodes of the volumes of {}.",
        ],
        CertificateExpired => [
            "Renew the certificate of {}, and have it loaded.",
            "Renew the certificate of {} automatically, and alert weeks before it ends.",
            "The end date of the certificate chain that {} presents, against its clients' clocks.",
        ],
        CertificateUntrusted => [
            "Add the authority that signed its server's certificate to the trust store of {}.",
            "Give {} a new authority before any server uses it.",
            "The server's chain, verified with the trust store of {}: it fails, and passes with another client's.",
        ],
        CertificateNameMismatch => [
            "Have {} call its server by a name that is in the server's certificate.",
            "Issue certificates for every name by which {} calls a server.",
            "The names in the server's certificate: the host that {} calls is not among them.",
        ],
        ServerCertificateInvalid => [
            "Restore the previous certificate of {}, or issue one with the full chain and the names that clients call.",
            "Verify each new certificate of {} with a client's trust store before it is served.",
            "The issuer and the names of the certificate that {} presents, against those of the one before.",
        ],
        ClientRateLimited => [
            "Slow the calls and retries of {}, or have its limit raised.",
            "Make {} back off when it is told to, and alert before its quota is used up.",
            "The rate of the calls of {}, against the limit in the server's answer.",
        ],
        _ => return None,
    })
}
