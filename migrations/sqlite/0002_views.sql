-- The few results that the dashboard lists first. A plain pass or skip adds nothing here, so intake stays fast.
CREATE INDEX notable_results ON results (run_id, test, device, status, known_bug, flaky, is_final)
    WHERE is_final = 1 AND ((status <> 'passed' AND status <> 'skipped') OR flaky = 1 OR known_bug IS NOT NULL);
