package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// imageSparkHome is where Spark's container image has it.
const imageSparkHome = "/opt/spark"

// Spark runs the Spark in SPARK_HOME against one namespace of a cluster. There are no
// containers, so the pods that Spark makes are run as local processes, on loopback.
type Spark struct {
	cluster   *Cluster
	home, dir string
}

// NewSpark starts nothing yet.
func (c *Cluster) NewSpark(namespace string) (*Spark, error) {
	s := &Spark{cluster: c, home: os.Getenv("SPARK_HOME")}
	if s.home == "" {
		return nil, errors.New(`SPARK_HOME is not set; "make test-spark" installs Spark`)
	}
	var err error
	if s.dir, err = os.MkdirTemp(c.Dir, "spark-"); err != nil {
		return nil, err
	}
	if err := os.Mkdir(s.confDir(), 0o700); err != nil {
		return nil, err
	}
	defaults := "spark.kubernetes.submission.waitAppCompletion=false\nspark.kubernetes.namespace=" + namespace + "\n"
	return s, os.WriteFile(filepath.Join(s.confDir(), "spark-defaults.conf"), []byte(defaults), 0o600)
}

func (s *Spark) confDir() string { return filepath.Join(s.dir, "conf") }

// command passes on little of the environment, so that Spark can find no cluster but this one.
func (s *Spark) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir = s.dir
	cmd.Env = []string{
		"PATH=" + filepath.Join(s.home, "bin") + string(filepath.ListSeparator) + os.Getenv("PATH"),
		"JAVA_HOME=" + os.Getenv("JAVA_HOME"),
		"HOME=" + s.dir,
		"SPARK_HOME=" + s.home,
		"SPARK_CONF_DIR=" + s.confDir(),
		"SPARK_LOCAL_IP=" + loopback,
		"SPARK_LOCAL_HOSTNAME=" + loopback,
		"API_SERVER=" + s.cluster.Config.Host,
		"KUBECONFIG=" + s.cluster.Kubeconfig,
		"KUBERNETES_AUTH_TRYSERVICEACCOUNT=false",
		// These programs live for seconds, so optimizing them costs more than it gains.
		"JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Djava.io.tmpdir=" + s.dir,
	}
	return cmd
}

// RunScript runs a shell script that has spark-submit on its path, and the cluster's address in API_SERVER.
func (s *Spark) RunScript(ctx context.Context, path string) error {
	_, err := s.cluster.sandbox.output(ctx, s.command("sh", path))
	return err
}

// Submit makes the driver's pod for an application with the given properties, each in the form "key=value".
func (s *Spark) Submit(ctx context.Context, mainFile string, properties ...string) error {
	args := []string{"--master", "k8s://" + s.cluster.Config.Host, "--deploy-mode", "cluster"}
	_, err := s.cluster.sandbox.output(ctx, s.sparkSubmit(slices.Concat(args, asConf(properties...), []string{mainFile})))
	return err
}

func (s *Spark) sparkSubmit(args []string) *exec.Cmd {
	return s.command(filepath.Join(s.home, "bin", "spark-submit"), args...)
}

func asConf(properties ...string) (args []string) {
	for _, property := range properties {
		args = append(args, "--conf", property)
	}
	return args
}

// StartDriver runs a driver's pod in client mode, as Spark's image does, with further properties.
func (s *Spark) StartDriver(ctx context.Context, pod *corev1.Pod, properties ...string) (*Process, error) {
	file, err := s.writeProperties(ctx, pod)
	if err != nil {
		return nil, err
	}
	args := pod.Spec.Containers[0].Args[1:] // The first only tells the image that this is a driver.
	local := make([]string, len(args))
	for i, arg := range args {
		local[i] = strings.NewReplacer(imageSparkHome+"/conf/spark.properties", file, "local://"+imageSparkHome, s.home).Replace(arg)
	}
	options := asConf(
		"spark.kubernetes.submitInDriver=false", // Or it would look for the API server under its name inside a cluster.
		"spark.driver.host="+loopback, "spark.driver.bindAddress="+loopback,
		"spark.driver.port=0", "spark.driver.blockManager.port=0", "spark.blockManager.port=0", "spark.ui.enabled=false")
	return s.start(pod, s.sparkSubmit(slices.Concat(options, asConf(properties...), []string{"--deploy-mode", "client"}, local)))
}

// writeProperties copies the file that spark-submit has put in a ConfigMap for the driver.
func (s *Spark) writeProperties(ctx context.Context, pod *corev1.Pod) (path string, _ error) {
	for _, volume := range pod.Spec.Volumes {
		if volume.ConfigMap == nil {
			continue
		}
		files, err := s.cluster.Client.CoreV1().ConfigMaps(pod.Namespace).Get(ctx, volume.ConfigMap.Name, metav1.GetOptions{})
		if err != nil {
			return "", err
		}
		if content, found := files.Data["spark.properties"]; found {
			path = filepath.Join(s.dir, string(pod.UID)+".properties")
			return path, os.WriteFile(path, []byte(content), 0o600)
		}
	}
	return "", fmt.Errorf("pod %s mounts no spark.properties", pod.Name)
}

// StartExecutor runs an executor's pod.
func (s *Spark) StartExecutor(pod *corev1.Pod) (*Process, error) {
	env := map[string]string{}
	for _, variable := range pod.Spec.Containers[0].Env {
		env[variable.Name] = variable.Value
	}
	cmd := s.command(filepath.Join(s.home, "bin", "spark-class"), "org.apache.spark.executor.CoarseGrainedExecutorBackend",
		"--driver-url", env["SPARK_DRIVER_URL"], "--app-id", env["SPARK_APPLICATION_ID"], "--executor-id", env["SPARK_EXECUTOR_ID"],
		"--cores", env["SPARK_EXECUTOR_CORES"], "--resourceProfileId", env["SPARK_RESOURCE_PROFILE_ID"], "--hostname", loopback, "--bind-address", loopback)
	var options []string
	for i := 0; env[fmt.Sprint("SPARK_JAVA_OPT_", i)] != ""; i++ {
		options = append(options, env[fmt.Sprint("SPARK_JAVA_OPT_", i)])
	}
	cmd.Env = append(cmd.Env, "SPARK_EXECUTOR_OPTS="+strings.Join(options, " "))
	return s.start(pod, cmd)
}

func (s *Spark) start(pod *corev1.Pod, cmd *exec.Cmd) (_ *Process, err error) {
	p := &Process{name: pod.Name, cmd: cmd}
	if p.log, err = os.CreateTemp(s.cluster.Dir, "spark-*.log"); err != nil {
		return nil, err
	}
	cmd.Stdout, cmd.Stderr = p.log, p.log
	if p.exited, err = s.cluster.sandbox.start(cmd); err != nil {
		return nil, fmt.Errorf("starting %s: %w", p.name, err)
	}
	return p, nil
}
