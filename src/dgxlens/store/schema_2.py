"""Format 2: tallies, reported outcomes, and the indexes that a page of findings needs.

A **tally** counts the exchanges or findings of one minute, ten minutes, hour or six hours. Triggers
keep them, so they are true whoever writes: before a change the exchange is counted out, and after
it counted in again.
"""

_REPORTS = """
    TABLE reports (
        exchange INTEGER NOT NULL,
        name TEXT NOT NULL,
        at INTEGER NOT NULL,
        failed INTEGER NOT NULL,
        reporter TEXT NOT NULL,
        detail TEXT NOT NULL,
        PRIMARY KEY (exchange, name)
    ) WITHOUT ROWID
"""
_TALLIES = """
    TABLE tallies (
        scope INTEGER NOT NULL,  -- 0 exchanges, 1 those with a finding, 2 findings
        grain INTEGER NOT NULL,
        start INTEGER NOT NULL,
        agent TEXT NOT NULL,
        client TEXT NOT NULL,
        model TEXT NOT NULL,  -- an empty blob for none
        outcome TEXT NOT NULL,
        pattern TEXT NOT NULL,
        kind TEXT NOT NULL,
        count INTEGER NOT NULL,
        tokens INTEGER NOT NULL,
        muted INTEGER NOT NULL,
        PRIMARY KEY (scope, grain, start, agent, client, model, outcome, pattern, kind)
    ) WITHOUT ROWID
"""
KEY = "scope, grain, start, agent, client, model, outcome, pattern, kind"
CELL = "grain, e.started - e.started % grain AS start, agent, client, ifnull(model, x'') AS model"


def _count(exchange: str, sign: str, scopes: str = ">= 0") -> str:
    return (
        f"INSERT INTO tally_changes SELECT {KEY}, {sign}1, {sign}tokens, {sign}muted"
        f" FROM tally_shares WHERE exchange = {exchange} AND scope {scopes};"
    )


MIGRATION = f"""
    ALTER TABLE exchanges ADD COLUMN reply_id_mark INTEGER;
    ALTER TABLE exchanges ADD COLUMN request_id_mark INTEGER;
    CREATE INDEX by_reply_id ON exchanges (reply_id_mark) WHERE reply_id_mark IS NOT NULL;
    CREATE INDEX by_request_id ON exchanges (request_id_mark) WHERE request_id_mark IS NOT NULL;
    CREATE {_REPORTS};
    CREATE INDEX reports_by_time ON reports (at);

    CREATE INDEX kept ON exchanges (id) WHERE pinned;
    CREATE INDEX findings_by_time ON findings (started, exchange);
    CREATE INDEX findings_by_pattern_and_time ON findings (pattern, started, exchange);

    CREATE TABLE grains (grain INTEGER PRIMARY KEY);
    INSERT INTO grains VALUES (60e6), (600e6), (3600e6), (21600e6);
    CREATE {_TALLIES};

    CREATE VIEW tally_shares AS
        SELECT e.id AS exchange, 0 AS scope, {CELL}, outcome, '' AS pattern, '' AS kind,
            ifnull(prompt_tokens, 0) + ifnull(completion_tokens, 0) AS tokens, 0 AS muted
        FROM exchanges AS e CROSS JOIN grains
        UNION ALL SELECT e.id, 1, {CELL}, outcome, '', '', 0, 0
        FROM exchanges AS e CROSS JOIN grains
        WHERE EXISTS (SELECT 1 FROM findings WHERE exchange = e.id)
        UNION ALL SELECT e.id, 2, {CELL}, outcome, pattern, kind, 0, muted
        FROM exchanges AS e CROSS JOIN findings AS f ON f.exchange = e.id CROSS JOIN grains;

    -- Inserting here adds to a tally. It stands in for a procedure, which SQLite lacks.
    CREATE VIEW tally_changes AS SELECT * FROM tallies WHERE 0;
    CREATE TRIGGER tally INSTEAD OF INSERT ON tally_changes BEGIN
        INSERT INTO tallies
        VALUES (new.{KEY.replace(", ", ", new.")}, new.count, new.tokens, new.muted)
        ON CONFLICT ({KEY}) DO UPDATE
        SET count = count + new.count, tokens = tokens + new.tokens, muted = muted + new.muted;
        DELETE FROM tallies
        WHERE new.count < 0 AND count = 0 AND ({KEY}) = (new.{KEY.replace(", ", ", new.")});
    END;
    INSERT INTO tallies SELECT {KEY}, 1, tokens, muted FROM tally_shares WHERE true
    ON CONFLICT ({KEY}) DO UPDATE
    SET count = count + 1, tokens = tokens + excluded.tokens, muted = muted + excluded.muted;

    CREATE TRIGGER exchange_added AFTER INSERT ON exchanges
        BEGIN {_count("new.id", "+")} END;
    CREATE TRIGGER exchange_going BEFORE DELETE ON exchanges
        BEGIN {_count("old.id", "-")} END;
    CREATE TRIGGER exchange_changing BEFORE UPDATE OF outcome, started ON exchanges
        BEGIN {_count("old.id", "-")} END;
    CREATE TRIGGER exchange_changed AFTER UPDATE OF outcome, started ON exchanges
        BEGIN {_count("new.id", "+")} END;
    CREATE TRIGGER finding_coming BEFORE INSERT ON findings
        BEGIN {_count("new.exchange", "-", "> 0")} END;
    CREATE TRIGGER finding_added AFTER INSERT ON findings
        BEGIN {_count("new.exchange", "+", "> 0")} END;
    CREATE TRIGGER finding_going BEFORE DELETE ON findings
        BEGIN {_count("old.exchange", "-", "> 0")} END;
    CREATE TRIGGER finding_gone AFTER DELETE ON findings
        BEGIN {_count("old.exchange", "+", "> 0")} END
"""

# With no grains, all is counted from the rows themselves.
STAND_INS = f"CREATE TEMP {_REPORTS}; CREATE TEMP {_TALLIES}; CREATE TEMP TABLE grains (grain)"
