// Package job scripts a model that works through a whole job: a prompt, a queue,
// a goal or a subagent's task. The model goes only by the history that it is sent,
// as a real one does, so it works the same with and without the wrapper.
package job

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	oc "github.com/opencode-turbo/opencode-turbo/pkg/opencodetest"
)

// Kind is the shape of a job.
type Kind string

// A Queue has a task for each of two prompts, and a Goal one for each of two rounds. The others have one task.
const (
	Prompt             Kind = "prompt"
	Queue              Kind = "two queued prompts"
	Goal               Kind = "goal"
	Subagent           Kind = "subagent"
	BackgroundSubagent Kind = "background subagent"
)

// stepsPerTask is the number of shell commands that a task takes. An answer follows them.
const stepsPerTask = 2

// Requests returns how often the model is asked in a job of this kind that meets no trouble.
func (k Kind) Requests() int {
	const task = stepsPerTask + 1
	return map[Kind]int{Prompt: task, Queue: 2 * task, Goal: 2 * (task + 1), Subagent: task + 2, BackgroundSubagent: task + 3}[k]
}

// Job is one job and the model's side of it.
type Job struct {
	// Name names the model's script. It must be a word that no other prompt has, OpenCode's own included.
	Name string
	Kind Kind
	// ledger is a file that gets a line from each command that really ran.
	ledger string

	mu             sync.Mutex
	session, child string
	// called has the steps whose command the model has given, and doubted those that a crash may have cut off.
	called, doubted []string
}

// New returns a job for that home. Its commands change no file of the project.
func New(home *oc.Home, name string, kind Kind) *Job {
	return &Job{Name: name, Kind: kind, ledger: filepath.Join(home.Project, ".git", name)}
}

// tasks returns the words that name the job's tasks.
func (j *Job) tasks() []string {
	if j.Kind == Queue || j.Kind == Goal {
		return []string{j.Name + "-task1", j.Name + "-task2"}
	}
	return []string{j.Name + "-task1"}
}

func stepsOf(tasks ...string) (steps []string) {
	for _, task := range tasks {
		for n := range stepsPerTask {
			steps = append(steps, fmt.Sprintf("%s-step%d", task, n+1))
		}
	}
	return steps
}

func finished(task string) string { return "Finished " + task + "." }

// Prompts returns what the user types. A second prompt is to be queued behind the first.
func (j *Job) Prompts() []string {
	first := j.Name + " do " + j.tasks()[0]
	switch j.Kind {
	case Goal:
		return []string{"/goal " + first}
	case Queue:
		return []string{first, "then " + j.tasks()[1]}
	}
	return []string{first}
}

// Session returns the id of the job's session, or "" until the model has been asked.
func (j *Job) Session() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.session
}

// Script has the model play the job. trouble sees each request first, and returns a reply to give in its place, or nil.
func (j *Job) Script(model *oc.Model, trouble func(oc.Request) *oc.Reply) {
	model.Script(j.Name, func(request oc.Request) oc.Reply {
		j.mu.Lock()
		if j.session == "" {
			j.session = request.SessionID
		} else if request.SessionID != j.session {
			j.child = request.SessionID
		}
		j.mu.Unlock()
		if reply := trouble(request); reply != nil {
			return *reply
		}
		return j.answer(request)
	})
}

// Crashed says that OpenCode was killed. The model then looks whether a command has run before it gives it again.
func (j *Job) Crashed() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.doubted = slices.Clone(j.called)
}

func (j *Job) answer(request oc.Request) oc.Reply {
	j.mu.Lock()
	defer j.mu.Unlock()
	switch {
	case request.IsReview():
		return j.review(request)
	case (j.Kind == Subagent || j.Kind == BackgroundSubagent) && request.SessionID == j.session:
		return j.delegate(request)
	}
	return j.work(request)
}

// nextStep returns the first step of the tasks whose result the model has not been sent, or "".
func nextStep(request oc.Request, tasks ...string) string {
	results := strings.Join(request.Tool, "\n")
	for _, step := range stepsOf(tasks...) {
		if !strings.Contains(results, "did "+step) {
			return step
		}
	}
	return ""
}

// work does the tasks of the newest message that names any. It does not go back to an older one unasked.
func (j *Job) work(request oc.Request) oc.Reply {
	var asked []string
	for _, message := range request.User {
		if named := slices.DeleteFunc(j.tasks(), func(task string) bool { return !strings.Contains(message, task) }); len(named) > 0 {
			asked = named
		}
	}
	step := nextStep(request, asked...)
	if step == "" {
		var answer []string
		for _, task := range asked {
			answer = append(answer, finished(task))
		}
		return oc.Reply{Text: strings.Join(answer, " ")}
	}
	command := fmt.Sprintf("echo %s >> .git/%s", step, j.Name)
	if slices.Contains(j.doubted, step) {
		command = fmt.Sprintf("grep -qs %s .git/%s || %s", step, j.Name, command)
	}
	j.called = append(j.called, step)
	// The quotes keep the result's words out of the command, which an error may repeat.
	return oc.Reply{Calls: []oc.Call{oc.Bash(command + "; echo 'did' " + step)}}
}

func (j *Job) review(request oc.Request) oc.Reply {
	for _, task := range j.tasks() {
		if nextStep(request, task) != "" {
			return oc.Verdict("continue", task+" is still to do")
		}
	}
	return oc.Verdict("done", "Both tasks are done")
}

// delegate gives the task to a subagent. It resumes one that has failed only when a message asks for that.
func (j *Job) delegate(request oc.Request) oc.Reply {
	task := j.tasks()[0]
	asksToResume := func(message string) bool {
		isReport := strings.HasPrefix(message, "<subagent")
		return j.child != "" && !isReport && (strings.Contains(message, j.child) || strings.Contains(message, "subagent"))
	}
	call := oc.Subagent("general", j.Prompts()[0])
	if j.Kind == BackgroundSubagent {
		call = call.With("background", "true")
	}
	// A call that a crash cut off before any subagent began is given again, as a command is.
	noneBegan := j.child == "" && !strings.Contains(strings.Join(request.Tool, "\n"), "ses_")
	switch {
	case strings.Contains(strings.Join(slices.Concat(request.Tool, request.User), "\n"), finished(task)):
		return oc.Reply{Text: finished(task)}
	case len(request.Tool) == 0, noneBegan:
		return oc.Reply{Calls: []oc.Call{call}}
	case slices.ContainsFunc(request.Unanswered, asksToResume):
		return oc.Reply{Calls: []oc.Call{call.With("task_id", `"`+j.child+`"`)}}
	}
	return oc.Reply{Text: "The subagent has given no result so far."}
}

// Repeated returns the steps whose command ran more than once.
func (j *Job) Repeated() []string {
	ran, _ := os.ReadFile(j.ledger)
	return slices.DeleteFunc(stepsOf(j.tasks()...), func(step string) bool { return strings.Count(string(ran), step) < 2 })
}

// Missing returns the first step whose command has not run, or "".
func (j *Job) Missing() string {
	ran, _ := os.ReadFile(j.ledger)
	for _, step := range stepsOf(j.tasks()...) {
		if !strings.Contains(string(ran), step) {
			return step
		}
	}
	return ""
}

// Finished reports whether every command has run, and the session has an answer for each task or a complete goal.
func (j *Job) Finished(server *oc.Server) (bool, error) {
	if j.Missing() != "" {
		return false, nil
	}
	if j.Kind == Goal {
		status, err := server.GoalStatus(j.Session())
		return status == "complete", err
	}
	history, err := server.History(j.Session())
	for _, task := range j.tasks() {
		if !slices.ContainsFunc(history, func(m oc.Message) bool { return m.Role == oc.FromModel && strings.Contains(m.Text, finished(task)) }) {
			return false, err
		}
	}
	return true, err
}
