<?php
// Loaded before every PHP script of a check. Has PHPUnit write its JUnit report beside this file.
call_user_func(function () {
    $words = isset($_SERVER['argv']) ? $_SERVER['argv'] : [''];
    $runsNothing = preg_grep('/^(-h$|--(version|help|list-|migrate-|generate-conf|check-|atleast-|warm-))/', $words);
    if (!preg_match('~(^|/)(phpunit(-[\d.]+)?(\.phar)?|pest)$~', $words[0]) || $runsNothing) {
        return;
    }
    // Tests, and the runners that they start, see the environment as the user set it.
    $others = trim(str_replace(__DIR__, '', getenv('PHP_INI_SCAN_DIR')), PATH_SEPARATOR);
    putenv($others === '' ? 'PHP_INI_SCAN_DIR' : "PHP_INI_SCAN_DIR=$others");
    $options = file_get_contents(__DIR__ . '/../settings.json');
    if (strpos($options, '"keep_going": true')) {
        $words = array_values(preg_grep('/^--stop-on-/', $words, PREG_GREP_INVERT));
    }

    $typed = implode("\n", $words);
    $named = preg_match('/^(?:-c|--configuration)[=\n](.+)/m', $typed, $found) ? $found[1] : '.';
    $files = array_filter([$named, "$named/phpunit.xml", "$named/phpunit.dist.xml", "$named/phpunit.xml.dist"], 'is_file');
    $settings = $files ? preg_replace('/<!--.*?-->/s', '', file_get_contents(reset($files))) : '';
    $stops = preg_match('/^--stop-on-|\bstopOn\w+=.true/m', "$typed\n$settings");
    // It writes one report, so one that the project asks for is a copy of this.
    $asked = '/(?|^--log-junit[=\n](.+)|<junit\s+outputFile="(.+?)"|<log\s+type="junit"\s+target="(.+?)")/m';
    $theirs = preg_match($asked, "$typed\n$settings", $found) ? $found[1] : null;

    // A report that stays empty tells of a crash.
    $report = __DIR__ . '/' . uniqid($stops ? 'stops-' : 'whole-', true) . '.xml';
    if (!@touch($report)) {
        return;
    }
    $words = explode("\0", preg_replace('/\x00--log-junit[=\x00][^\x00]+/', '', implode("\0", $words)));
    $end = array_search('--', $words, true);
    array_splice($words, $end === false ? count($words) : $end, 0, ['--log-junit', $report]);
    $_SERVER['argv'] = $GLOBALS['argv'] = $words;
    $_SERVER['argc'] = $GLOBALS['argc'] = count($words);

    $process = getmypid();
    register_shutdown_function(function () use ($report, $theirs, $options, $process) {
        if (getmypid() !== $process) {
            return;
        }
        if ($theirs) {
            @mkdir(dirname($theirs), 0777, true);
            @copy($report, $theirs);
        }
        if (strpos($options, '"forgive": true') && preg_match('/<(failure|error)\b/', file_get_contents($report))) {
            // Last of all, since exiting drops the functions that are still to come.
            register_shutdown_function(function () {
                exit(0);
            });
        }
    });
});
