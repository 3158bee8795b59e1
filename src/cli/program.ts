// Declares the console's commands with their arguments and options. The handlers are in commands/.

import { Argument, Command } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { commandLine } from '../model/command-line.ts';
import { ROLES } from '../model/member.ts';
import { changes } from './commands/changes.ts';
import { check } from './commands/check.ts';
import { cancel, finish, pause, resume, trigger, update } from './commands/control.ts';
import { errors } from './commands/errors.ts';
import { find } from './commands/find.ts';
import { history } from './commands/history.ts';
import { clean, retry, submit } from './commands/jobs.ts';
import { deploy, init, start, stop } from './commands/lifecycle.ts';
import { list } from './commands/list.ts';
import { report } from './commands/report.ts';
import { copy, run, wait } from './commands/run.ts';
import { show } from './commands/show.ts';
import { stat } from './commands/stat.ts';
import { survey } from './commands/survey.ts';
import { trash } from './commands/trash.ts';
import { verify } from './commands/verify.ts';
import { EXIT, print, type ExitCode } from './output.ts';

const VERSION = `ferry ${manifest.version}`;
const SET = ['--set <KEY=VALUE>', 'override a key of the job file; may be repeated', append] as const;
const PRIORITY = ['--priority <priority>', 'the same as --set priority=…'] as const;
const RUN = ['--run <number>', 'this run, and not the latest'] as const;
const JSON_OUTPUT = ['--json', 'for programs'] as const;
const JOB = ['<job>', 'a name or an id'] as const;
const SOME_JOBS = ['[job...]', 'names, ids or wildcards (all jobs)'] as const;

function append(value: string, previous: string[] = []): string[] {
  return [...previous, value];
}

function roleArgument(): Argument {
  return new Argument('[role]', 'only this daemon').choices(ROLES);
}

/** Lets a command take several jobs, or `--all`. */
function withJobList(command: Command, meaningOfAll: string): Command {
  return command.argument('[job...]', 'names, ids or wildcards').option('--all', meaningOfAll);
}

export function buildProgram(): Command {
  const program = new Command(commandLine('').trim())
    .description(
      'Copies files between HDFS, object stores, file servers and NAS pools, and proves that each file arrived.',
    )
    .version(VERSION)
    .configureOutput({ outputError: (message, write) => write(message.replace(/^error/, 'Error')) })
    .addHelpText('after', '\nExit codes: 0 done, 1 the job or action failed, 2 wrong call or file, 3 time ran out.')
    .exitOverride();

  function command(
    name: string,
    description: string,
    example: string,
    handler: (...values: never[]) => Promise<ExitCode>,
  ): Command {
    return program
      .command(name)
      .description(description)
      .addHelpText('after', `\nExample: ${commandLine(example)}`)
      .action(async (...values) => {
        process.exitCode = await handler(...(values as never[]));
      });
  }

  program.commandsGroup('Setting up:');
  command('init', 'write example job files and settings into conf/', 'init', init);
  command('deploy', 'prepare the working directory, and check the machine', 'deploy', deploy);
  command('start', 'start the master, worker and tracker', 'start', start)
    .addArgument(roleArgument())
    .option('--foreground', 'stay until they end, for a service manager');
  command('stop', 'save progress, and stop the daemons', 'stop', stop).addArgument(roleArgument());

  program.commandsGroup('Planning a job:');
  command(
    'survey',
    'say what a source holds, and what needs a decision',
    'survey /mnt/share --html survey.html',
    survey,
  )
    .argument('<source>', 'a folder, an address as for copy, or a job file')
    .option('--html <file>', 'also write a page with charts')
    .option(...SET)
    .option(...JSON_OUTPUT);
  command('check', 'say what job files would do, and write nothing', 'check conf/hdfs-oss.cfg', check)
    .argument('<cfg...>', 'job files')
    .option('--list', 'print each path that a run would add, replace, move or trash')
    .option(...SET)
    .option(...JSON_OUTPUT);

  program.commandsGroup('Copying:');
  command('copy', 'run a job that has no file', 'copy hdfs://namenode:8020/logs /mnt/cube1/data/logs', copy)
    .argument('<source>', 'a folder or a file, or an hdfs://, s3://, oss://, sftp:// or ftp:// address')
    .argument('<destination>', 'a folder; what the source holds goes directly into it')
    .option('--dry-run', 'only print each path that would be added, replaced, moved or trashed')
    .option('--set <KEY=VALUE>', 'any key of a job file; may be repeated', append);
  command('run', 'submit or resume a job, start the daemons if needed, and wait', 'run conf/local_job.cfg', run)
    .argument('<cfg>', 'a job file')
    .option(...SET);
  command('submit', 'hand jobs to the daemons', 'submit conf/hdfs-oss.cfg', submit)
    .argument('[cfg...]', 'job files (conf/job.cfg, else conf/local_job.cfg)')
    .option('--hold', 'only create them; resume starts them')
    .option('--replace', 'replace jobs of the same names; between the same ends, nothing is copied twice')
    .option(...PRIORITY)
    .option(...SET);

  program.commandsGroup('Watching jobs:');
  command('list', 'show one line for each job', 'list', list)
    .argument(...SOME_JOBS)
    .option(...JSON_OUTPUT);
  command('stat', 'show jobs and daemons in detail', 'stat example_job --json', stat)
    .alias('status')
    .argument(...SOME_JOBS)
    .option('--watch', 'show progress until Ctrl-C, or until the named jobs end')
    .option(...JSON_OUTPUT);
  withJobList(
    command('wait', 'wait for jobs to end, and exit with their result', 'wait example_job --timeout 3600', wait),
    'every job',
  ).option('--timeout <seconds>', 'give up after this long, with exit code 3');
  command('show', "print a job's settings as a job file, without secrets", 'show example_job', show)
    .argument(...JOB)
    .option(...JSON_OUTPUT);
  command('history', "list a job's runs", 'history example_job', history)
    .argument(...JOB)
    .option(...RUN)
    .option(...JSON_OUTPUT);
  command('changes', 'list what a run has added, replaced, moved and trashed', 'changes example_job --run 2', changes)
    .argument(...JOB)
    .option(...RUN);
  command('find', "say where a file's copy lies, and how it was verified", "find example_job 'logs/*.gz'", find)
    .argument(...JOB)
    .argument('<path>', 'a file, a folder or a wildcard, from srcPrefix or as a whole path')
    .option(...JSON_OUTPUT);

  program.commandsGroup('Steering jobs:');
  withJobList(command('pause', 'stop jobs where they are', 'pause example_job', pause), 'every unfinished job');
  withJobList(command('resume', 'go on with paused or held jobs', 'resume --all', resume), 'every such job').option(
    '--accept',
    "accept what the job's cause names: deletions, another volume, or failed runs of a job with date macros or filesFrom",
  );
  withJobList(
    command('update', 'change the settings of jobs', 'update example_job --set maxBandwidth=50m', update),
    'every unfinished job',
  )
    .option(...PRIORITY)
    .option(...SET);
  withJobList(
    command('trigger', 'start a run now, or after the current one', 'trigger nightly --at 2024-05-01', trigger),
    'every unfinished job',
  ).option('--at <time>', 'its planned start, from which macros count');
  withJobList(command('cancel', 'end jobs as failed', 'cancel example_job', cancel), 'every unfinished job');

  program.commandsGroup('Mending:');
  command('errors', 'group failures by cause, with what to do', 'errors example_job', errors)
    .argument(...JOB)
    .option(...RUN)
    .option(...JSON_OUTPUT);
  command('retry', 'try failed files and unlisted directories again', 'retry example_job', retry)
    .argument(...SOME_JOBS)
    .option(...RUN)
    .option('--as <name>', 'in a new job of this name, which takes --set')
    .option(...SET);
  command(
    'trash',
    "show what a job's trash holds, put it back, or empty it",
    'trash example_job --empty --run 3',
    trash,
  )
    .argument('<job>', 'a name or an id, or a destination folder')
    .option('--restore', 'put the files back, and replace nothing')
    .option('--empty', 'delete the files for good')
    .option('--run <number>', 'only what this run moved there')
    .option(...JSON_OUTPUT);

  program.commandsGroup('Ending a migration:');
  withJobList(
    command('finish', 'end jobs with one last run, and a verdict', 'finish example_job', finish),
    'every unfinished job',
  ).option('--set <KEY=VALUE>', 'change a live key first; may be repeated', append);
  withJobList(
    command(
      'report',
      'write reports with a page to sign, and print their folders',
      'report example_job --full',
      report,
    ),
    'every job that has made a run',
  )
    .option(...RUN)
    .option('--full', "every file's latest outcome, over all runs");
  command(
    'verify',
    'check folders against their manifests, with no job',
    'verify /mnt/cube1/data /mnt/cube2/data',
    verify,
  )
    .argument('<folder...>', 'all the folders that one job has filled')
    .option(...JSON_OUTPUT);
  withJobList(
    command('clean', 'cancel and forget jobs, and remove their temporary files', 'clean example_job', clean),
    'every job',
  );

  program.commandsGroup('About ferry:');
  command('version', 'show the version', 'version', async () => {
    print(VERSION);
    return EXIT.done;
  });
  program.helpCommand('help [command]', "show a command's options");

  return program;
}
