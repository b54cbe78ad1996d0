"""A release makes an edge service reject a share of good requests. A monitor notices, and nobody has been paged."""

from simulator.model import (
    DAY,
    HOUR,
    MINUTE,
    Call,
    Log,
    PullRequest,
    Release,
    Rollback,
    Scenario,
    Service,
    Toggle,
    every,
    on_version,
)

GOOD, BAD = "v1.31.2", "v1.32.0"
DEPLOY = -7 * MINUTE - 20
REJECTION = "subtitle track has no language tag"

CAPTIONS = PullRequest(
    1592,
    "mona",
    "Sort subtitle tracks by language",
    {
        "src/manifest/tracks.ts": f"""
     export function subtitleTracks(title: Title): Track[] {{
    -  return title.subtitles;
    +  for (const track of title.subtitles) {{
    +    if (!track.language) {{
    +      throw new ManifestError("{REJECTION}");
    +    }}
    +  }}
    +  return title.subtitles.toSorted(byLanguage);
     }}
"""
    },
)
POSTERS = PullRequest(
    1588,
    "niaj",
    "Serve posters as WebP where supported",
    {
        "src/art/format.ts": """
    -  return "jpeg";
    +  return accepts(request, "image/webp") ? "webp" : "jpeg";
"""
    },
)
REGIONS = PullRequest(
    1595,
    "olivia",
    "Check the region list at start-up",
    {
        "src/config.ts": """
     const regions = parseList(env.REGIONS);
    +if (regions.length === 0) {
    +  throw new Error("at least one region must be configured");
    +}
"""
    },
)
GENRES = PullRequest(
    407,
    "peggy",
    "Add the documentary genre",
    {
        "data/genres.yaml": """
     - comedy
    +- documentary
     - drama
"""
    },
)

SCENARIO = Scenario(
    name="watch",
    kind="watch",
    external_id="monitor-52013",
    title="playback error ratio above 5%",
    at="2026-05-06T19:48:00Z",
    namespace="video",
    alerting="playback",
    signal="error_ratio",
    samples=every(MINUTE, -35 * MINUTE, 3 * MINUTE),
    traces=every(65, -33 * MINUTE, -8 * MINUTE) + every(12, DEPLOY + 25, MINUTE),
    services=[
        Service(
            "playback",
            "GET /manifest",
            [
                Release(GOOD, -2 * DAY - 6100, env={"DRM_URL": "https://play:hunter2-drm@keys.example.com"}),
                Release(BAD, DEPLOY, [POSTERS, CAPTIONS, REGIONS]),
            ],
            own_ms=16,
            outside_rate=40,
            replicas=2,
            calls=[Call("titles"), Call("entitlements"), Call("cdn-picker", 0.4), Call("bookmarks", 0.3)],
            failure=on_version(BAD, 0.31, 0.001),
            failure_log=f"ERROR ManifestError: {REJECTION} (title {{id}}, viewer {{email}})",
            cpu_cores=0.4,
            logs=[
                Log("INFO manifest {id} served in {ms}ms", 0.6),
                Log("WARN player build {n} does not report its bandwidth", 0.4),
                Log(f"ERROR ManifestError: {REJECTION} (title {{id}}, viewer {{email}})", on_version(BAD, 2)),
            ],
        ),
        Service(
            "titles",
            "GET /titles/:id",
            [Release("v6.1.0", -7 * DAY - 900), Release("v6.1.1", -2 * HOUR - 1300, [GENRES])],
            own_ms=8,
            memory_mib=310,
            logs=[
                Log("INFO title {id} read in {ms}ms", 0.3),
                Log("ERROR artwork {id} not found, using the placeholder", 0.4),
            ],
        ),
        Service(
            "entitlements",
            "GET /rights",
            [Release("v2.40.0", -5 * DAY - 3300)],
            own_ms=11,
            spikes=[-24 * MINUTE],
            logs=[Log("INFO plan checked for {email}", 0.3), Log("DEBUG billing login password=hunter2-billing", 0.2)],
        ),
        Service(
            "cdn-picker",
            "GET /edge",
            [Release("v0.9.5", -19 * DAY - 100)],
            own_ms=4,
            cpu_cores=0.07,
            memory_mib=64,
            logs=[Log("WARN edge {n} missed a health report", 0.3)],
        ),
        Service(
            "bookmarks",
            "GET /position",
            [Release("v3.0.2", -11 * DAY - 5000)],
            own_ms=6,
            memory_mib=140,
            logs=[Log("INFO flushed {n} positions", 0.3)],
        ),
    ],
    toggles=[Toggle(-16 * MINUTE - 30, "bookmarks", "flag", "resume-prompt=on")],
    rollback=Rollback("playback", GOOD),
)
