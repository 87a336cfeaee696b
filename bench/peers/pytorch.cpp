// PyTorch: the operators that torch.optim calls, without Python, in each of its
// three ways.
#include "torch_step.hpp"

namespace {

enum Way { FUSED, FOREACH, SINGLE };

// The same operators on one tensor and on a list, so that the unfused rules
// are written once.
#define OPERATOR(name)                                                         \
  template <class... Rest> auto name(const at::Tensor &x, Rest &&...rest) {    \
    return x.name(rest...);                                                    \
  }                                                                            \
  template <class... Rest> auto name(const Tensors &x, Rest &&...rest) {       \
    return at::_foreach_##name(x, rest...);                                    \
  }
namespace op {
OPERATOR(add)
OPERATOR(add_)
OPERATOR(addcdiv_)
OPERATOR(addcmul_)
OPERATOR(div_)
OPERATOR(lerp_)
OPERATOR(mul_)
OPERATOR(sqrt)
OPERATOR(sqrt_)
} // namespace op

class PyTorch : public TorchStep {
public:
  static bool accepts(const workload &work, int way) {
    if (has(&work, SPARSE))
      return way == SINGLE;
    return way != FUSED ||
           (work.job.rule != RMSPROP && work.job.rule != ADADELTA);
  }

  PyTorch(workload &work, int way) : TorchStep(work), way(way) {}

private:
  void update(double clip) override {
    if (has(&work, SPARSE))
      return sparse_adagrad();
    if (way == FUSED)
      return fused(clip);
    if (has(&work, CLIP))
      op::mul_(gradients, clip);
    if (way == FOREACH)
      return unfused(weights, gradients, first, second);
    for (size_t i = 0; i < weights.size(); i++)
      unfused(weights[i], gradients[i], first.empty() ? none : first[i],
              second.empty() ? none : second[i]);
  }

  // All tensors share one step count, which is written with no operator.
  void fused(double clip) {
    *counter.data_ptr<float>() = static_cast<float>(step);
    std::optional<at::Tensor> scale;
    if (has(&work, CLIP))
      scale = at::scalar_tensor(1 / clip, at::kFloat);
    switch (work.job.rule) {
    case ADAM:
      return at::_fused_adam_(weights, gradients, first, second, {}, counters,
                              LR, BETA1, BETA2, 0, work.eps, false, false,
                              scale);
    case ADAMW:
      return at::_fused_adamw_(weights, gradients, first, second, {}, counters,
                               LR, BETA1, BETA2, WEIGHT_DECAY, work.eps, false,
                               false, scale);
    case ADAGRAD:
      return at::_fused_adagrad_(weights, gradients, first, counters, LR, 0, 0,
                                 work.eps, false, scale);
    default:
      return at::_fused_sgd_(weights, gradients, first, 0,
                             work.job.rule == SGD ? 0 : MOMENTUM, LR, 0,
                             work.job.rule == NESTEROV, false, false, scale);
    }
  }

  template <class T>
  void unfused(const T &w, const T &g, const T &a, const T &b) const {
    using namespace op;
    enum rule rule = work.job.rule;
    if (rule == SGD) {
      add_(w, g, -LR);
    } else if (rule == HEAVY_BALL || rule == NESTEROV) {
      mul_(a, MOMENTUM);
      add_(a, g);
      if (rule == NESTEROV)
        add_(w, add(g, a, MOMENTUM), -LR);
      else
        add_(w, a, -LR);
    } else if (rule == ADAGRAD || rule == RMSPROP) {
      if (rule == RMSPROP)
        mul_(a, ALPHA);
      addcmul_(a, g, g, rule == RMSPROP ? 1 - ALPHA : 1);
      T root = op::sqrt(a);
      add_(root, work.eps);
      addcdiv_(w, g, root, -LR);
    } else if (rule == ADADELTA) {
      mul_(a, RHO);
      addcmul_(a, g, g, 1 - RHO);
      T root = add(a, work.eps);
      T delta = add(b, work.eps);
      sqrt_(root);
      sqrt_(delta);
      div_(delta, root);
      mul_(delta, g);
      mul_(b, RHO);
      addcmul_(b, delta, delta, 1 - RHO);
      add_(w, delta, -LR);
    } else {
      if (rule == ADAMW)
        mul_(w, 1 - LR * WEIGHT_DECAY);
      lerp_(a, g, 1 - BETA1);
      mul_(b, BETA2);
      addcmul_(b, g, g, 1 - BETA2);
      T root = op::sqrt(b);
      div_(root, std::sqrt(1 - std::pow(BETA2, step)));
      add_(root, work.eps);
      addcdiv_(w, a, root, -LR / (1 - std::pow(BETA1, step)));
    }
  }

  void sparse_adagrad() {
    at::Tensor table = weights[0].view({-1, SPARSE_WIDTH});
    at::Tensor sum = first[0].view_as(table);
    auto sparse = [&](const at::Tensor &rows, const at::Tensor &values) {
      return at::_sparse_coo_tensor_unsafe(
          rows, values, table.sizes(), values.options().layout(at::kSparse));
    };
    at::Tensor gradient =
        sparse(at::from_blob(work.rows, {1, SPARSE_ROWS}, at::kLong),
               gradients[0].view_as(table).narrow(0, 0, SPARSE_ROWS))
            .coalesce();
    at::Tensor rows = gradient._indices();
    at::Tensor values = gradient._values();
    sum.add_(sparse(rows, values.pow(2)));
    at::Tensor root = sum.index_select(0, rows[0]).sqrt_().add_(work.eps);
    table.add_(sparse(rows, values / root), -LR);
  }

  const int way;
  const at::Tensor none;
  const at::Tensor counter = at::scalar_tensor(0, at::kFloat);
  const Tensors counters = Tensors(weights.size(), counter);
};

} // namespace

#define STEP TorchStep::start<PyTorch>, TorchStep::run, nullptr, TorchStep::stop

const contestant peer_contestants[] = {
    {"pytorch", "fused", STEP, FUSED, true},
    {"pytorch", "foreach", STEP, FOREACH, true},
    {"pytorch", "single", STEP, SINGLE, true},
    {}};
